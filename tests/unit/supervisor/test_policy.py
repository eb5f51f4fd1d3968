"""Each row of the policy's table, with the default durations, on a clock that the test turns."""

import itertools

import pytest

from woodfrog.settings import SupervisorSettings
from woodfrog_supervisor import policy
from woodfrog_supervisor.observation import Answer, Instance, Observation, Usage, advance
from woodfrog_supervisor.policy import Action, Why

MINUTE = 60
RULES = policy.Rules(
    **{name: SupervisorSettings.model_fields[name].default for name in policy.Rules.__annotations__}
)

SILENT = Answer(failure="it does not answer")
LOADING = Answer(phase="loading", failure="it is loading")
READY = Answer(phase="ready")
FAILING = Answer(phase="ready", failure="the model is broken")


def excused(reason, phase="ready"):
    return Answer(phase=phase, failure="refused", excuse=reason)


class Life:
    """An embedder that is looked at every ten seconds. Without `visible`, it is a pod."""

    def __init__(self, *, visible=True, uptime=0):
        self.seen, self.now, self.visible = Observation(), 1000.0, visible
        self._numbers, self.cpu, self.io = itertools.count(), 0.0, 0
        self.begin(uptime)

    def begin(self, uptime=0):
        self.incarnation, self.born = str(next(self._numbers)), self.now - uptime

    def look(self, answer=SILENT, **facts):
        usual = {
            "running": True,
            "uptime": self.now - self.born,
            "usage": Usage(self.cpu, self.io) if self.visible else None,
        }
        instance = Instance(name="embedder", incarnation=self.incarnation, **usual | facts)
        self.seen = advance(self.seen, instance, answer, self.now, RULES.progress_window)
        return policy.decide(RULES, self.seen, self.now)

    def live(self, minutes, answer, *, cpu=0, io=0):
        """Every verdict meanwhile. `cpu` and `io` are what it uses each second."""
        verdicts = []
        for _ in range(round(minutes * 6)):
            self.now, self.cpu, self.io = self.now + 10, self.cpu + 10 * cpu, self.io + 10 * io
            verdicts.append(self.look(answer(self.now) if callable(answer) else answer))
        return verdicts

    def exit(self):
        return self.look(running=False, uptime=None)

    def restart(self, decision):
        self.exit()
        self.seen = policy.after_restart(self.seen, decision)
        self.begin()


def story(verdicts):
    """Each change of reason, with the minute of uptime at which it came."""
    runs = itertools.groupby(verdicts, lambda verdict: verdict.reason)
    return [(round(next(run).uptime / MINUTE), reason) for reason, run in runs]


def aged(answer=READY):
    life = Life()
    life.live(40, answer)
    return life


def test_the_first_embedder_is_started_at_once():
    decision = policy.decide(RULES, Observation(), 1000)
    assert (decision.action, decision.wait) == (Action.START, 0)


def test_the_backoff_doubles_from_1_s_to_60_s_and_never_gives_up():
    life, waits = Life(), []
    for _ in range(2000):
        life.look()
        decision = life.exit()
        assert decision.action is Action.START
        waits.append(decision.wait)
        life.now += decision.wait
        assert life.exit().wait == 0
        life.begin()
    assert waits[:7] == [1, 2, 4, 8, 16, 32, 60]
    assert set(waits[7:]) == {60}


@pytest.mark.parametrize(
    ("minutes", "answer", "wait"), [(9, READY, 16), (11, READY, 1), (11, LOADING, 16)]
)
def test_only_ten_minutes_of_readiness_reset_the_backoff(minutes, answer, wait):
    life = Life()
    for _ in range(4):
        life.exit()  # Each of these lives fits between two looks.
        life.begin()
    life.live(minutes, answer)
    assert life.exit().wait == wait


@pytest.mark.parametrize("answer", [SILENT, LOADING, READY, FAILING, excused("OVERLOADED")])
def test_for_30_minutes_it_is_refused_whatever_the_probes_say_with_the_time_left(answer):
    *young, first_old = Life().live(30, answer)
    assert {(each.action, each.reason) for each in young} == {(Action.REFUSE, Why.TOO_YOUNG)}
    assert {each.uptime + each.wait for each in young} == {30 * MINUTE}
    assert first_old.reason is not Why.TOO_YOUNG


def test_a_refusal_says_why_how_long_it_has_been_up_and_how_long_to_wait():
    assert Life(uptime=305).look().message == (
        "It has been up for 5 min 5 s and no embedder younger than 30 min is killed, "
        "since a restart only begins its load again. Wait 24 min 55 s."
    )


def test_an_unknown_uptime_is_refused_even_where_a_restart_was_due():
    life = aged()
    assert life.live(3, SILENT)[-1].action is Action.RESTART
    decision = life.look(uptime=None)
    assert (decision.action, decision.reason) == (Action.REFUSE, Why.UPTIME_UNKNOWN)


@pytest.mark.parametrize(
    ("answer", "using"),
    [
        (lambda now: Answer(phase="loading", progress=f"layer {now // 240}"), {}),
        (lambda now: Answer(phase="downloading", downloaded_bytes=int(now)), {}),
        (SILENT, {"cpu": 0.05}),
        (SILENT, {"io": 100_000}),
    ],
    ids=["phase", "bytes", "cpu", "io"],
)
def test_a_load_that_moves_is_refused_until_the_deadline_and_then_kept_as_overdue(answer, using):
    life = Life()
    verdicts = life.live(180, answer, **using)
    assert story(verdicts) == [(0, Why.TOO_YOUNG), (30, Why.STILL_LOADING), (60, Why.OVERDUE)]
    assert (verdicts[45 * 6].action, verdicts[-1].action) == (Action.REFUSE, Action.KEEP)
    assert policy.is_overdue(RULES, life.seen)


def test_a_load_is_restarted_five_minutes_after_it_stops_moving():
    life = Life()
    life.live(35, LOADING, cpu=1)
    # Answering probes takes a little CPU and I/O, and falling silent is no progress either.
    verdicts = life.live(3, LOADING, cpu=0.005, io=1000) + life.live(3, SILENT)
    assert story(verdicts) == [(35, Why.STILL_LOADING), (40, Why.LOAD_STALLED)]
    assert verdicts[-1].action is Action.RESTART
    life.restart(verdicts[-1])
    assert policy.startup_deadline(RULES, life.seen) == 60 * MINUTE


def test_a_load_that_cannot_be_seen_gets_the_whole_deadline_which_doubles_until_one_is_ready():
    life = Life(visible=False)
    for deadline in (60, 120, 240):
        verdicts = life.live(deadline, LOADING)
        assert story(verdicts)[1:] == [(30, Why.STILL_LOADING), (deadline, Why.DEADLINE_PASSED)]
        assert verdicts[-1].action is Action.RESTART
        life.restart(verdicts[-1])
    life.live(1, READY)
    assert policy.startup_deadline(RULES, life.seen) == 60 * MINUTE


@pytest.mark.parametrize(
    ("excuse", "reason"),
    [
        ("OVERLOADED", Why.OVERLOADED),
        ("PROVIDER_RATE_LIMITED", Why.PROVIDER_REFUSING),
        ("PROVIDER_KEY_REJECTED", Why.PROVIDER_REFUSING),
        ("PROVIDER_QUOTA_SPENT", Why.PROVIDER_REFUSING),
    ],
)
def test_overload_and_a_refusing_provider_never_cause_a_restart(excuse, reason):
    life = aged()
    verdicts = life.live(180, excused(excuse))
    assert {(each.action, each.reason) for each in verdicts} == {(Action.KEEP, reason)}
    # Nor does that time count against it when it then fails by itself.
    assert life.live(1, FAILING)[-1].reason is Why.EMBEDDINGS_FAILING


def test_a_provider_that_refuses_from_the_start_causes_no_restart_either():
    verdicts = Life().live(180, excused("PROVIDER_KEY_REJECTED", "warming"))
    assert story(verdicts)[1:] == [(30, Why.STILL_LOADING), (60, Why.PROVIDER_REFUSING)]


@pytest.mark.parametrize("answer", [FAILING, SILENT])
def test_one_that_was_ready_is_restarted_after_two_minutes_of_failed_embeddings(answer):
    verdicts = aged().live(3, answer)
    assert story(verdicts) == [(40, Why.EMBEDDINGS_FAILING), (42, Why.EMBEDDINGS_FAILED)]
    assert (verdicts[0].action, verdicts[-1].action) == (Action.KEEP, Action.RESTART)
    assert answer.failure in verdicts[-1].message


def test_one_good_embedding_starts_those_two_minutes_again():
    life = aged()
    for _ in range(5):
        assert {each.action for each in life.live(1.9, FAILING)} == {Action.KEEP}
        assert life.look(READY).reason is Why.HEALTHY


def test_one_that_hangs_while_young_is_restarted_on_turning_30_minutes_and_not_before():
    life = Life()
    life.live(5, READY)
    assert story(life.live(26, SILENT)) == [(5, Why.TOO_YOUNG), (30, Why.EMBEDDINGS_FAILED)]


def test_time_that_nobody_watched_condemns_nothing():
    for life, answer in [(aged(), FAILING), (Life(uptime=40 * MINUTE), LOADING)]:
        life.live(1, answer)
        life.now += 10 * MINUTE
        assert life.look(answer).action is not Action.RESTART
        assert life.live(6, answer)[-1].action is Action.RESTART


def test_a_new_incarnation_inherits_neither_readiness_nor_failure():
    life = aged()
    life.live(3, FAILING)
    life.begin(uptime=35 * MINUTE)
    assert life.look(LOADING).reason is Why.STILL_LOADING


def test_a_healthy_embedder_is_kept():
    assert {(each.action, each.reason) for each in aged().live(600, READY)} == {
        (Action.KEEP, Why.HEALTHY)
    }
