"""Each letter is a message. A capital in `new` is one that must be stored."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from woodfrog_memory.model import overlap


def new(stored, sent, **options):
    pairs = overlap.match(list(sent), list(stored), **options)
    assert len(set(pairs.values())) == len(pairs)
    assert all(sent[one] == stored[other] for one, other in pairs.items())
    return "".join(each if at in pairs else each.upper() for at, each in enumerate(sent))


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("", "ABA"),
        ("abcd", ""),
        ("abcd", "abcdAB"),  # the whole history, with a repeat
        ("abcd", "cdAB"),  # a window, with a repeat
        ("abca", "aB"),
        ("ab", "AC"),  # only the new exchange, which begins as the last did
        ("ab", "CB"),
        ("asbs", "CSDS"),  # an assistant that always says the same
        ("xabcd", "AB"),  # thanks, and you're welcome, once more
        ("abcdef", "ab"),  # a caller who is behind
        ("abcdef", "bcd"),
        ("abcd", "abcX"),  # a regenerated answer
        ("abcdef", "abXdefG"),  # an edit
        ("abcdefxg", "abxdefgH"),  # and the call after it
        ("abcdefxg", "xdefgH"),
        ("abcdef", "abefG"),  # messages cut from the middle
        ("abcdef", "aefG"),  # a first message that is pinned
        ("wxyz", "ABCDEwxyz"),  # older history, sent later
        ("wxyzabcde", "abcdewxyzF"),
    ],
)
def test_what_is_new(stored, expected):
    assert new(stored, expected.lower()) == expected


def test_two_long_messages_are_not_said_again_by_chance():
    assert new("xabcd", "ab", long="ab") == "ab"


def test_an_erased_message_does_not_break_the_overlap():
    assert new("abd", "bcde", gaps="c") == "bCdE"


@given(st.text("abc", max_size=30), st.integers(0, 30))
def test_a_whole_history_adds_exactly_its_end(history, cut):
    assert new(history[:cut], history) == history[:cut] + history[cut:].upper()
