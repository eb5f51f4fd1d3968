"""Which memory a section continues."""

from datetime import UTC, datetime

from woodfrog.records import Memory
from woodfrog.transfer.notes.matching import match


def paired(before, after, deleted=()):
    """For each file after the change, the id ("a0": first of file a) that each section keeps."""
    stored = [
        Memory(
            id=f"{path}{n}",
            namespace="n",
            text=text,
            source=path,
            space="default",
            version=1,
            delete_time=datetime.now(UTC) if f"{path}{n}" in deleted else None,
        )
        for path, texts in before.items()
        for n, text in enumerate(texts)
    ]
    ids = {place: memory.id for place, memory in match(after, stored).items()}
    return {path: [ids.get((path, n)) for n in range(len(after[path]))] for path in after}


def test_an_insertion_does_not_take_the_history_of_an_edit_below_it():
    before = {"a": ["we left at six", "the hut was full"]}
    after = {"a": ["pack boots", "we left at seven", "the hut was full"]}
    assert paired(before, after) == {"a": [None, "a0", "a1"]}


def test_a_rewrite_continues_only_what_stood_in_its_place():
    assert paired({"a": ["x", "y", "z"]}, {"a": ["x", "new", "z"]}) == {"a": ["a0", "a1", "a2"]}
    assert paired({"a": ["x", "y", "z"]}, {"a": ["x", "z", "new"]}) == {"a": ["a0", "a2", None]}


def test_renamed_files_keep_their_own_copies_of_a_shared_text_through_an_edit():
    before = {"a": ["template", "one", "old"], "b": ["template", "two"]}
    after = {"c": ["template", "two"], "d": ["template", "one", "new"]}
    assert paired(before, after) == {"c": ["b0", "b1"], "d": ["a0", "a1", "a2"]}


def test_swapped_files_swap_their_memories():
    assert paired({"a": ["x"], "b": ["y"]}, {"a": ["y"], "b": ["x"]}) == {"a": ["b0"], "b": ["a0"]}


def test_a_deleted_memory_comes_back_only_for_its_own_text():
    after = {"a": ["x", "other"]}
    assert paired({"a": ["x", "y"]}, after, deleted=["a0", "a1"]) == {"a": ["a0", None]}
