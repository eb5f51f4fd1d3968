"""Any sequence of writes agrees with a plain dictionary."""

import uuid
from dataclasses import dataclass, replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.stack import ids
from woodfrog import WoodfrogError

IDS = st.sampled_from("abc")
TEXTS = st.sampled_from(["note red", "note green", "note blue"])
TAGS = st.sampled_from([(), ("t",)])
VERSIONS = st.none() | st.integers(1, 4)
DRY = st.sampled_from([False, False, False, True])


@dataclass(frozen=True)
class Version:
    number: int
    text: str
    tags: tuple
    deleted: bool = False


class RefusalError(Exception):
    pass


class Model:
    """Each id's versions, oldest first. Each method returns what the reply should say."""

    def __init__(self, stored=None, erased=None):
        self.stored, self.erased = dict(stored or {}), dict(erased or {})

    def live(self):
        return {name: all_[-1] for name, all_ in self.stored.items() if not all_[-1].deleted}

    def add(self, name, text, tags, overwrite):
        if name in self.live():
            if not overwrite:
                raise RefusalError("ID_TAKEN")
            return self._revise(name, text=text, tags=tags)
        last = self.stored[name][-1].number if name in self.stored else self.erased.get(name, 0)
        self.stored[name] = (*self.stored.get(name, ()), Version(last + 1, text, tags))
        return "created", self.stored[name][-1]

    def update(self, name, expected, **changes):
        self._check(name, expected, self.live())
        return self._revise(name, **changes)

    def undelete(self, name, expected):
        self._check(name, expected, self.stored)
        return self._revise(name, deleted=False)

    def rollback(self, name, number):
        self._check(name, None, self.stored)
        for old in self.stored[name]:
            if old.number == number:
                return self._revise(name, text=old.text, tags=old.tags, deleted=False)
        raise RefusalError("NOT_FOUND")

    def erase(self, name, expected):
        self._check(name, expected, self.stored)
        self.erased[name] = self.stored.pop(name)[-1].number
        return 1

    def erase_all(self, count):
        if count != len(self.live()):
            raise RefusalError("COUNT_MISMATCH")
        return sum(self.erase(name, None) for name in list(self.stored))

    def _check(self, name, expected, among):
        if name not in among:
            raise RefusalError("NOT_FOUND")
        if expected not in (None, self.stored[name][-1].number):
            raise RefusalError("VERSION_MISMATCH")

    def _revise(self, name, **changes):
        old = self.stored[name][-1]
        if replace(old, **changes) == old:
            return "unchanged", old
        self.stored[name] += (replace(old, number=old.number + 1, **changes),)
        return "updated", self.stored[name][-1]


def version(memory):
    return Version(memory.version, memory.text, tuple(memory.tags), bool(memory.delete_time))


def effect(written):
    return written.outcome, version(written.memory)


class Writes(RuleBasedStateMachine):
    def __init__(self, frog):
        super().__init__()
        self.frog, self.namespace, self.model = frog, f"model-{uuid.uuid4().hex}", Model()

    def agree(self, dry, real, modelled, read=effect):
        """Make a write twice under one request id, and once in the model."""
        trial = Model(self.model.stored, self.model.erased)
        try:
            expected = modelled(trial)
            self.model = self.model if dry else trial
        except RefusalError as refusal:
            expected = str(refusal)
        how = {"namespace": self.namespace, "validate_only": dry, "request_id": uuid.uuid4().hex}
        for _ in range(2):
            try:
                actual = read(real(**how))
            except WoodfrogError as error:
                actual = error.reason
            assert actual == expected

    @rule(name=IDS, text=TEXTS, tags=TAGS, overwrite=st.booleans(), dry=DRY)
    def add(self, name, text, tags, overwrite, dry):
        self.agree(
            dry,
            lambda **how: self.frog.add(text, id=name, tags=tags, overwrite=overwrite, **how),
            lambda model: model.add(name, text, tags, overwrite),
        )

    @rule(items=st.lists(st.tuples(IDS, TEXTS), min_size=1, max_size=4), overwrite=st.booleans())
    def add_many(self, items, overwrite):
        batch = [{"id": name, "text": text} for name, text in items]
        self.agree(
            False,
            lambda **how: self.frog.add_many(batch, overwrite=overwrite, wait=True, **how),
            lambda model: [model.add(name, text, (), overwrite) for name, text in items],
            lambda reply: list(map(effect, reply.results)),
        )

    @rule(
        name=IDS,
        changes=st.fixed_dictionaries({"text": TEXTS}) | st.fixed_dictionaries({"tags": TAGS}),
        expected=VERSIONS,
        dry=DRY,
    )
    def update(self, name, changes, expected, dry):
        self.agree(
            dry,
            lambda **how: self.frog.update(name, if_version=expected, **changes, **how),
            lambda model: model.update(name, expected, **changes),
        )

    @rule(names=st.lists(IDS, min_size=1, unique=True), dry=DRY)
    def delete(self, names, dry):
        self.agree(
            dry,
            lambda **how: self.frog.delete_many(names, **how),
            lambda model: [model.update(name, None, deleted=True)[1] for name in names],
            lambda reply: list(map(version, reply.memories)),
        )

    @rule(name=IDS, expected=VERSIONS, dry=DRY)
    def undelete(self, name, expected, dry):
        self.agree(
            dry,
            lambda **how: self.frog.undelete(name, if_version=expected, **how),
            lambda model: model.undelete(name, expected),
        )

    @rule(name=IDS, number=st.integers(1, 4), dry=DRY)
    def rollback(self, name, number, dry):
        self.agree(
            dry,
            lambda **how: self.frog.rollback(name, number, **how),
            lambda model: model.rollback(name, number),
        )

    @rule(name=IDS, expected=VERSIONS, dry=DRY)
    def erase(self, name, expected, dry):
        self.agree(
            dry,
            lambda **how: self.frog.erase(name, if_version=expected, **how),
            lambda model: model.erase(name, expected),
            lambda reply: reply.erased_count,
        )

    @rule(count=st.integers(1, 3), dry=DRY)
    def erase_namespace(self, count, dry):
        self.agree(
            dry,
            lambda **how: self.frog.erase_namespace(expected_count=count, **how),
            lambda model: model.erase_all(count),
            lambda reply: reply.erased_count,
        )

    @invariant()
    def every_read_agrees(self):
        frog, here, live = self.frog, {"namespace": self.namespace}, self.model.live()
        assert {memory.id: version(memory) for memory in frog.list(**here)} == live
        for name, versions in self.model.stored.items():
            assert list(map(version, frog.history(name, **here))) == list(reversed(versions))
        red = sorted(name for name, last in live.items() if "red" in last.text)
        assert sorted(ids(frog.search("red", mode="keyword", **here))) == red
        assert sorted(ids(frog.search("note", mode="vector", **here))) == sorted(live)
        assert frog.count(filter={"tags": "t"}, **here) == sum(bool(v.tags) for v in live.values())


def test_any_sequence_of_writes_agrees_with_a_dictionary(frog):
    run_state_machine_as_test(
        lambda: Writes(frog), settings=settings(max_examples=12, stateful_step_count=25)
    )
    assert frog.verify().ok
