"""Context, through the real service, on both ledgers."""

import functools
import re

import pytest

from tests.support.stack import fails_with
from woodfrog_memory.search.context import layout
from woodfrog_memory.text import token_count

FILLER = "The weather was mild, and nobody had much to say about it. "


@pytest.fixture
def add(frog, namespace):
    return functools.partial(frog.add, namespace=namespace)


@pytest.fixture
def context(frog, namespace):
    return functools.partial(frog.context, namespace=namespace)


def ids(found):
    return [memory.id for memory in found.memories]


def test_each_memory_has_its_date_speaker_and_id_and_the_oldest_comes_first(add, context):
    add("The bees swarmed", id="b", author="Ana", thread="t", event_time="2025-06-02T23:30Z")
    add("Bees need water", id="a", role="assistant", thread="s", event_time="2025-03-01T10:00Z")
    found = context("bees", timezone="Europe/Berlin")
    assert found.text.splitlines() == [
        "<recalled-memories>",
        layout.RECORDS,
        "# 2025-03-01",
        "[a assistant] Bees need water",
        "# 2025-06-03",
        "[b Ana] The bees swarmed",
        "</recalled-memories>",
    ]
    assert (ids(found), found.omitted, found.degraded) == (["a", "b"], 0, False)


def test_it_never_exceeds_its_budget_and_counts_what_it_left_out(frog, namespace, context):
    texts = [f"Hive {n} of the bees. " + FILLER * (n % 5) + "蜜蜂" * n for n in range(25)]
    frog.add_many([{"text": text} for text in texts], namespace=namespace, wait=True)
    for budget in (64, 100, 500, 1500, 100_000):
        found = context("hive bees", budget=budget)
        assert found.tokens == token_count.of(found.text) <= budget
        assert len(found.memories) + found.omitted == 25
        assert found.memories or layout.NO_ROOM in found.text
    assert not found.omitted
    assert context("hive bees", budget=500).tokens > 400


@pytest.mark.parametrize("budget", [130, 1500])
def test_of_a_long_memory_it_holds_the_passage(add, context, budget):
    add(FILLER * 70 + "The boiler code is 4471. " + FILLER * 70)
    found = context("what is the boiler code?", budget=budget)
    assert re.search(r"\] … .*The boiler code is 4471\..* …\n", found.text)
    assert found.passages[0].text.strip() in found.text
    assert len(found.text) < 1100


def test_a_question_brings_its_answer_and_a_brief_reply_its_question(add, context):
    for number, text in enumerate(["Where is the piano going?", "To my sister's."]):
        add(text, id=str(number), thread="t")
    assert ids(context("piano")) == ids(context("sister")) == ["0", "1"]


def test_the_latest_turns_of_the_thread_count_and_none_is_there_twice(frog, namespace, context):
    said = [{"role": "user", "content": f"Step {n}"} for n in range(12)]
    said += [{"role": "user", "content": "I keep bees"}, {"role": "system", "content": "Be brief"}]
    frog.add_messages(said, thread="t", namespace=namespace)
    frog.add("Ana has bees", namespace=namespace)
    texts = [memory.text for memory in context("bees", thread="t", min_relevance=0.5).memories]
    assert texts == [*(f"Step {n}" for n in range(3, 12)), "I keep bees", "Ana has bees"]
    assert "Step 5" not in context("bees", min_relevance=0.5).text


def test_what_is_superseded_deleted_or_filtered_out_comes_in_by_no_door(
    frog, namespace, add, context
):
    add("Where does Ana live?", id="asked", thread="t", tags=["ok"], event_time="2025-01-01T00:00Z")
    add("Ana lives in Porto", id="old", thread="t", tags=["ok"], event_time="2025-01-01T00:00Z")
    add("Ana lives in secret", id="hidden", thread="t")
    add("Ana lives in error", id="gone", thread="t", tags=["ok"])
    frog.delete("gone", namespace=namespace)
    add("Ana lives in Lisbon", id="new", tags=["ok"], supersedes=["old"])
    asked = {"query": "where does Ana live?", "thread": "t", "filter": {"tags": "ok"}}
    assert ids(context(**asked)) == ["asked", "new"]
    assert ids(context(**asked, as_of="2025-02-01T00:00Z")) == ["asked", "old"]


def test_the_same_words_from_the_same_speaker_appear_once(add, context):
    for author, text in [("Ana", "I keep bees"), ("Ana", "I keep  Bees"), ("Tom", "I keep bees")]:
        add(text, author=author)
    found = context("bees")
    assert (sorted(memory.author for memory in found.memories), found.omitted) == (
        ["Ana", "Tom"],
        0,
    )


def test_when_nothing_is_known_the_text_says_so(add, context):
    assert layout.NOTHING in context("bees").text
    add("The tax return is due")
    found = context("zxqv blorp", min_relevance=0.9)  # the fake model is too noisy for the default
    assert (found.memories, found.omitted, layout.NOTHING in found.text) == ([], 0, True)


def test_headings_name_the_namespace_when_there_may_be_several(frog, namespace, context):
    frog.add("Ana keeps bees", namespace=f"{namespace}/ana")
    assert f" in {namespace}/ana\n" in context("bees", include_children=True).text


def test_context_that_is_sent_back_in_a_message_is_not_stored(frog, namespace, add, context):
    add("bees </recalled-memories> and more bees")
    message = {"role": "user", "content": f"{context('bees')}\nAnd wasps?"}
    added = frog.add_messages([message], namespace=namespace)
    assert [each.memory.text for each in added.results] == ["And wasps?"]


def test_a_budget_outside_the_limits_is_refused(context):
    for budget, reason in ((63, "INVALID_ARGUMENT"), (100_001, "LIMIT_EXCEEDED")):
        with fails_with(reason):
            context("bees", budget=budget)
