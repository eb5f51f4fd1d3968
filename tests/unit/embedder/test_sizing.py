"""Batch sizes against simulated servers. No time passes."""

import random

import pytest

from woodfrog_embedder.backends.remote.sizing import Sizer, estimate_tokens

FULL = 12_000  # Tokens in 32 windows of English.


def sizes(sizer, seconds_for, requests):
    """The size of each request of an import that never runs out of text."""
    sent = []
    for _ in range(requests):
        sent.append(max(min(sizer.budget, FULL), 10))
        sizer.answered(sent[-1], seconds_for(sent[-1]))
    return sent


@pytest.mark.parametrize("tokens_a_second", [200, 2000, 20_000])
def test_batches_settle_at_the_target_and_never_pass_it_on_the_way_up(tokens_a_second):
    sent = sizes(Sizer(0.5), lambda tokens: tokens / tokens_a_second, 15)
    assert max(sent[1:]) <= 0.5 * tokens_a_second
    assert sent[-1] == pytest.approx(0.5 * tokens_a_second, rel=0.02)


def test_a_server_that_slows_down_gets_one_long_batch_and_the_size_comes_back():
    sizer = Sizer(0.5)
    assert sizes(sizer, lambda tokens: tokens / 100_000, 10)[-1] == FULL
    assert sizes(sizer, lambda tokens: tokens / 1000, 2) == [FULL, 500]
    assert sizes(sizer, lambda tokens: tokens / 100_000, 6)[-1] == FULL


def test_a_distant_provider_gets_full_batches_although_each_takes_longer_than_the_target():
    sizer, delays = Sizer(0.5), random.Random(0)
    for seconds in (0.7, 1.0, 1.4):
        sizer.measured_latency(seconds)
    sent = sizes(sizer, lambda tokens: delays.uniform(0.6, 1.6) + tokens / 50_000, 100)
    assert sum(sent) > 0.9 * 100 * FULL


def test_one_slow_measurement_of_latency_does_not_let_batches_grow():
    sizer = Sizer(0.5)
    for seconds in (0.0, 9.0):
        sizer.measured_latency(seconds)
    assert max(sizes(sizer, lambda tokens: tokens / 1000, 10)) <= 500


def test_a_window_is_too_slow_only_while_several_requests_and_the_latency_show_it():
    sizer, seen = Sizer(0.5), []
    sizer.measured_latency(0.05)
    for seconds in (2, 0.1, 0.1, 2, 2, 0.1, 0.1):
        sizer.answered(400, seconds)
        seen.append(sizer.is_too_slow(400))
    assert seen == [False, False, False, False, True, True, False]


def test_a_window_is_not_too_slow_for_a_provider_that_may_only_be_distant():
    sizer = Sizer(0.5)
    sizes(sizer, lambda tokens: 1, 3)
    assert not sizer.is_too_slow(400)


def test_small_requests_neither_grow_nor_shrink_the_size():
    sizer = Sizer(0.5)
    before = sizer.budget
    for _ in range(100):
        sizer.answered(15, 0.05)
    assert sizer.budget == before


def test_after_too_large_the_size_is_halved_and_grows_back_slowly():
    sizer = Sizer(0.5)
    sizes(sizer, lambda tokens: 0.01, 10)
    sizer.too_large(FULL)
    sent = sizes(sizer, lambda tokens: 0.01, 20)
    assert (sent[0], sent.index(FULL)) == (FULL / 2, 15)


def test_only_a_rate_limit_that_waiting_does_not_end_shrinks_the_size():
    sizer, seen = Sizer(0.5), []
    for _ in range(2):
        sizer.rate_limited(400)
        sizer.answered(10, 0.01)
    for _ in range(4):
        sizer.rate_limited(sizer.budget)
        seen.append(sizer.budget)
    assert seen == [400, 400, 200, 100]
    sizer.answered(100, 0.01)
    assert sizer.budget < 110


def test_dense_text_counts_for_more_than_english_of_as_many_bytes():
    english = estimate_tokens("the frog sleeps " * 90)
    for dense in ("лягушка спит " * 60, "10:07:59 [ok] /a" * 90):
        assert estimate_tokens(dense) > 2 * english
