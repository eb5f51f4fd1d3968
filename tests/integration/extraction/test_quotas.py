"""Extracted facts count against a quota like any other memory."""

import pytest

from tests.integration.extraction.talk import Talk

pytestmark = pytest.mark.slow


def test_facts_that_do_not_fit_wait_for_room_and_an_erasure_gives_it_back(new_stack, own_chat):
    stack = new_stack(**own_chat.settings, quotas='{"default": {"memories": 10}}').start()
    talk = Talk(stack)
    filler = talk.add_many([{"text": f"filler {n}"} for n in range(9)]).results
    (message,) = talk.say("Ana has a cat.")
    (failure,) = talk.queue().failures
    assert (failure.id, talk.facts()) == (message, {})
    assert "QUOTA_EXCEEDED" in failure.error

    talk.delete_many([each.memory.id for each in filler])
    talk.retry_extraction()
    talk.settled()
    assert "Ana has a cat" in talk.facts()
    held = talk.usage().memories
    assert talk.erase(message).erased_count == held > 1
    assert (talk.usage().memories, talk.usage().bytes) == (0, 0)
