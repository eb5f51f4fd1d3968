"""The pure parts of storing and searching."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from woodfrog_memory.ledger.lookup import attributes
from woodfrog_memory.text import chunks, periods, terms

NUMBERS = st.integers(-(2**70), 2**70) | st.floats(allow_nan=False, allow_infinity=False)


@given(st.tuples(NUMBERS, NUMBERS) | st.tuples(st.text(max_size=20), st.text(max_size=20)))
def test_filter_entries_sort_as_their_values_do(pair):
    def exact(value):
        return value if isinstance(value, str) else Decimal(value)

    a, b = pair
    entry_a, entry_b = (attributes.entry(("metadata", "n"), value) for value in pair)
    assert (entry_a < entry_b, entry_a == entry_b) == (exact(a) < exact(b), exact(a) == exact(b))


@given(st.text())
def test_any_text_finds_itself_with_terms_that_are_safe_to_store(text):
    found = terms.of_document(text)
    telling, stop = terms.of_query(text)
    assert {*telling, *stop} <= set(found)
    assert all(term.split() == [term] and "_" not in term and "\0" not in term for term in found)


@given(st.integers(1, 9000), st.sampled_from([" ", ""]))
def test_pieces_are_bounded_and_leave_no_word_out(count, space):
    words = [f"<{n}>" for n in range(count)]
    cut = chunks.cut(space.join(words))
    assert max(map(len, cut)) <= chunks.CHUNK_CHARACTERS
    held = {f"<{word}" for piece in cut for word in piece.replace(" ", "").split("<")}
    assert set(words) <= held
    assert [piece for call in chunks.calls(cut, 20_000) for piece in call] == cut


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [
        ("what happened in May 2023?", (2023, 5, 1), (2023, 5, 31)),
        ("on 8th of February, 2024", (2024, 2, 8), (2024, 2, 8)),
        ("on Feb 8, 2024", (2024, 2, 8), (2024, 2, 8)),
        ("the 2021 trip", (2021, 1, 1), (2021, 12, 31)),
        ("2024-02 invoices", (2024, 2, 1), (2024, 2, 29)),
        ("2023年5月8日", (2023, 5, 8), (2023, 5, 8)),
        ("what did I eat yesterday", (2025, 3, 9), (2025, 3, 9)),
    ],
)
def test_a_time_named_in_a_query_is_read(query, first, last):
    (period,) = periods.named_in(query, datetime(2025, 3, 10, tzinfo=UTC))
    assert (period.first, period.last) == (date(*first), date(*last))


@pytest.mark.parametrize("query", ["May I ask April?", "order 120235", "on February 31, 2023"])
def test_what_only_looks_like_a_time_is_not_one(query):
    assert periods.named_in(query, datetime(2025, 3, 10, tzinfo=UTC)) == []
