"""A memory scores for having the form of an answer. `text/shape.py` reads that form."""

import math

from woodfrog_memory.search.signals.evidence import Evidence, Scores

# Guessed: the lengths, in bytes, between which brevity falls from 1 to 0.
_BRIEF, _LENGTHY = 100, 4000


def statement(evidence: Evidence, so_far: Scores) -> Scores:
    """It tells, and does not ask. Models find a question close to any other question."""
    return {key: shape.stated for key, shape in evidence.shapes.items()}


def personal(evidence: Evidence, so_far: Scores) -> Scores:
    """Its speaker tells of themselves, and does not react to someone else."""
    if _asks_for_a_reply(evidence):
        return {}
    return {key: shape.personal for key, shape in evidence.shapes.items()}


def dated(evidence: Evidence, so_far: Scores) -> Scores:
    """It holds a word of time, and the query asks when."""
    if not evidence.intent.when:
        return {}
    return {key: 1 for key, shape in evidence.shapes.items() if shape.dated}


def brevity(evidence: Evidence, so_far: Scores) -> Scores:
    """It is short. A long text touches on many subjects, so it often matches by chance."""
    if _asks_for_a_reply(evidence):
        return {}
    span = math.log(_LENGTHY / _BRIEF)
    return {
        key: math.log(_LENGTHY / max(each.length, _BRIEF)) / span
        for key, each in evidence.facts.items()
        if each.length < _LENGTHY
    }


def _asks_for_a_reply(evidence: Evidence) -> bool:
    """An assistant's replies are long and impersonal. That must not hide one that is asked for."""
    return evidence.intent.role == "assistant"
