"""Each message of a conversation is stored once, however the agent sends its history."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.stack import fails_with
from woodfrog import frame


def chat(*texts):
    return [
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)
    ]


TEXTS = ["I moved", "Where to?", "ok", "Pardon?", "ok", "Pardon?", "Lisbon", "Noted", "ok", "Noted"]
HISTORY = chat(*TEXTS)
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture
def send(frog, namespace):
    def send(messages, thread="chat", **options):
        return frog.add_messages(messages, thread=thread, namespace=namespace, **options)

    return send


@pytest.fixture
def stored(frog, namespace):
    return lambda: [memory.text for memory in frog.list(namespace=namespace)]


@pytest.mark.parametrize(("window", "step"), [(100, 1), (100, 2), (3, 1), (6, 2)])
def test_a_history_or_a_window_stores_what_was_said(send, stored, window, step):
    for end in range(step, len(HISTORY) + 1, step):
        added = send([SYSTEM, *HISTORY[max(0, end - window) : end]], wait=False)
        assert added.created_count == step + (end == step)
    assert stored() == ["Be brief.", *TEXTS]


def test_it_sets_the_fields_and_says_what_it_skipped(send):
    said = datetime(2025, 3, 1, tzinfo=UTC)
    content = [{"type": "text", "text": "My cat"}, {"type": "image", "source": {"data": b"\xff"}}]
    added = send(
        [{"role": "user", "name": "Ana", "content": content, "event_time": said}], tags=["pets"]
    )
    memory = added.results[0].memory
    assert (memory.text, memory.role, memory.author) == ("My cat", "user", "Ana")
    assert (memory.thread, memory.event_time, memory.tags) == ("chat", said, ["pets"])
    assert [(each.item, each.reason) for each in added.skipped] == [(0, "not_text")]
    assert added.indexed


def test_callers_that_send_one_history_at_once_store_it_once(send, stored):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: send(HISTORY[:n], wait=False), [10, 4, 8, 2, 6, 10] * 2))
    assert stored() == TEXTS
    assert sum(each.created_count for each in replies) == len(TEXTS)


def test_threads_are_apart_and_append_compares_nothing(send, stored):
    send(chat("ok"))
    assert send(chat("ok")).unchanged_count == 1
    assert send(chat("ok"), thread="other").created_count == 1
    first, retry = (send(chat("ok"), append=True, request_id="r") for _ in range(2))
    assert first.results[0].memory == retry.results[0].memory
    assert send(chat("ok", "Yes?"), validate_only=True).created_count == 1
    assert stored() == ["ok"] * 3


def test_an_edited_message_is_added_once_and_the_original_stays(send, stored):
    send(HISTORY)
    edited = chat(*TEXTS[:6], "Porto", *TEXTS[7:])
    assert send(edited).created_count == 1
    assert send([*edited, *chat("Thanks")]).created_count == 1
    assert stored() == [*TEXTS, "Porto", "Thanks"]


def test_resending_undoes_no_update_deletion_or_erasure(frog, namespace, send, stored):
    ids = [each.memory.id for each in send(HISTORY).results]
    frog.update(ids[0], text="Ana moved", namespace=namespace)
    frog.delete(ids[1], namespace=namespace)
    for erased in (4, 6):
        frog.erase(ids[erased], namespace=namespace)
    before = stored()
    for _ in range(2):
        again = send(HISTORY, request_id="again")
        reasons = [(each.item, each.reason) for each in again.skipped]
        assert reasons == [(1, "deleted"), (4, "erased"), (6, "erased")]
    assert send(HISTORY[5:]).created_count == 0
    assert send([*HISTORY, *chat("ok")]).created_count == 1
    assert stored() == [*before, "ok"]


def test_recalled_context_is_not_stored_and_does_not_hide_a_resend(send, stored):
    pasted = f"{frame.OPENING}\n- Ana likes tea\n{frame.CLOSING}\n\nWhat do I like?"
    assert send(chat(pasted)).skipped[0].reason == "recalled_context"
    send(chat("What do I like?", "Tea"))
    assert stored() == ["What do I like?", "Tea"]


def test_bad_input_names_its_message_and_stores_nothing(send, stored):
    for bad in ({"role": "wizard", "content": "x"}, {"role": "user", "content": "\ud800"}, "x"):
        with fails_with("INVALID_ARGUMENT") as caught:
            send([*chat("fine"), bad])
        assert caught.value.details["item"] == "1"
    with fails_with("LIMIT_EXCEEDED"):
        send(chat(*map(str, range(1001))))
    assert send([]).results == stored() == []
