"""The supervisor over pods, on a real API server and under the shipped RBAC."""

import subprocess

import pytest

from tests.support.cluster import Pod, render
from tests.support.processes import wait_until
from tests.support.wall_clock import HOUR, WallClock
from woodfrog.errors import InvalidInputError, LockedError, RefusedError

pytestmark = pytest.mark.servers


@pytest.fixture
def supervisor(site, relay, tmp_path):
    with site.supervisor(tmp_path, via=relay) as running:
        yield running


def judged(supervisor, pod, reason):
    return supervisor.embedder(lambda e: e.decision.reason == reason, name=pod.name)


def minutes(embedder):
    return embedder.uptime.ToTimedelta().total_seconds() / 60


def outlast(supervisor, pod, seconds=3):
    """Its status, once the supervisor has watched it for that much longer."""
    until = minutes(supervisor.embedder(name=pod.name)) + seconds / 60
    return supervisor.embedder(lambda e: minutes(e) > until, name=pod.name)


def events(site, pod):
    found = site.cluster.get("events", f"--field-selector=involvedObject.uid={pod.uid}")
    return {(event["type"], event["reason"]) for event in (found or {"items": []})["items"]}


def test_a_hung_old_pod_is_deleted_and_a_hung_young_one_is_not(site, supervisor, embedder):
    old, young = embedder(0, minutes=90), embedder(1, minutes=5)
    assert 89 < minutes(judged(supervisor, old, "HEALTHY")) < 93
    supervisor.embedder(lambda e: e.phase == "ready", name=young.name)
    old.fake.freeze()
    young.fake.freeze()

    wait_until(lambda: old.doomed)
    wait_until(lambda: ("Warning", "EmbeddingsFailed") in events(site, old))
    assert ("Normal", "Healthy") in events(site, old)
    old.finish()
    assert Pod(site.cluster, old.name).uid != old.uid

    assert outlast(supervisor, young).phase == "unresponsive"
    with pytest.raises(RefusedError, match=r"up for [5-9] min.*Wait 2\d min"):
        supervisor.restart(embedder=young.name)
    assert not young.doomed
    assert supervisor.status().error == ""


def test_no_wall_clock_makes_a_young_pod_old_or_an_old_one_young(site, embedder, tmp_path):
    # This node's clock was an hour and a half behind when the container started.
    young = embedder(0, minutes=90, older_by=300)
    old, clock = embedder(1, minutes=90), WallClock(tmp_path)
    with clock.for_children():
        supervisor = site.supervisor(tmp_path)
    with supervisor:
        judged(supervisor, old, "HEALTHY")
        supervisor.embedder(lambda e: e.phase == "ready", name=young.name)
        young.fake.freeze()
        for adopting in (False, True):
            clock.jump(2 * HOUR)
            if adopting:
                supervisor.stop()
                supervisor.start()
            assert 5 <= minutes(outlast(supervisor, young)) < 9
            assert "TOO_YOUNG" in young.delete().stderr
        assert not young.doomed

        # No further back, or the cluster's certificate would not be valid yet.
        clock.set(0)
        assert 89 < minutes(outlast(supervisor, old, 1)) < 95
        old.fake.set(refuse="INTERNAL")
        wait_until(lambda: old.doomed)


def test_a_container_that_restarted_between_the_decision_and_the_delete_is_spared(
    supervisor, relay, embedder
):
    pod = embedder(minutes=90)
    judged(supervisor, pod, "HEALTHY")
    relay.before_delete = lambda: pod.run(minutes=0, restarts=1, after={"exitCode": 1})
    pod.fake.set(refuse="INTERNAL")

    assert judged(supervisor, pod, "TOO_YOUNG").last_exit.code == 1
    # A conflict is the precondition's doing. The webhook would have said 429.
    assert wait_until(lambda: relay.deletes) == [409]
    assert not pod.doomed
    assert "EMBEDDINGS_FAILED" in [decision.reason for decision in supervisor.decisions()]
    assert supervisor.status().error == ""


def test_embedders_are_deleted_one_at_a_time(supervisor, relay, embedder):
    pods = [embedder(0, minutes=90), embedder(1, minutes=90)]
    for pod in pods:
        judged(supervisor, pod, "HEALTHY")
    with pytest.raises(InvalidInputError, match="embedder-0, embedder-1"):
        supervisor.restart()
    assert supervisor.restart(embedder=pods[0].name).restarted
    with pytest.raises(LockedError, match="embedder-0 is being deleted"):
        supervisor.restart(embedder=pods[1].name)

    pods[1].fake.set(refuse="INTERNAL")
    judged(supervisor, pods[1], "EMBEDDINGS_FAILED")
    outlast(supervisor, pods[1])
    assert [pod.doomed for pod in pods] == [True, False]
    pods[0].finish()
    wait_until(lambda: pods[1].doomed)


@pytest.mark.usefixtures("embedder")
def test_a_crashing_pod_shows_its_cause_and_is_left_to_the_kubelet(site, supervisor, relay):
    pod = Pod(site.cluster, "embedder-0").crash(exitCode=2, message="no model named e5-typo\n")
    shown = supervisor.embedder(lambda e: e.HasField("last_exit"), name=pod.name)
    assert (shown.phase, shown.decision.reason) == ("stopped", "NOT_RUNNING")
    assert (shown.last_exit.code, shown.last_exit.log_lines) == (2, ["no model named e5-typo"])
    wait_until(lambda: ("Normal", "NotRunning") in events(site, pod))
    assert relay.deletes == []


def test_a_silent_api_server_is_reported_until_it_answers_again(supervisor, relay, embedder):
    pod = embedder(minutes=90)
    judged(supervisor, pod, "HEALTHY")
    relay.down = True
    wait_until(lambda: "API server does not answer" in supervisor.status().error)
    assert supervisor.metric("woodfrog_supervisor_ok") == 0
    relay.down = False
    wait_until(lambda: supervisor.metric("woodfrog_supervisor_ok"))
    assert outlast(supervisor, pod, 1).decision.reason == "HEALTHY"


def test_the_supervisor_can_do_no_more_than_it_needs(site, tmp_path):
    def rights(namespace):
        account = "--as=system:serviceaccount:woodfrog:supervisor"
        table = site.cluster.kubectl("auth", "can-i", "--list", account, "-n", namespace)
        return {" ".join(line.split()) for line in table.splitlines()}

    assert rights("woodfrog") - rights("default") == {
        "pods [] [] [list delete]",
        "events [] [] [create]",
        "namespaces [] [] [get]",
    }
    with site.supervisor(tmp_path, pod_namespace="default") as supervisor:
        assert 'cannot list resource "pods"' in supervisor.status().error


def test_pods_are_probed_by_their_address_over_mutual_tls(site, embedder, tmp_path):
    key, certificate = tmp_path / "grpc.key", tmp_path / "grpc.crt"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=woodfrog"),
            *("-addext", "subjectAltName=DNS:embedder,IP:127.0.0.1"),
            *("-keyout", key, "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    tls = {"tls_ca": certificate, "tls_cert": certificate, "tls_key": key}
    pod = embedder(minutes=90, env=tls | {"tls_require_client_cert": True})
    with site.supervisor(tmp_path, pod_tls_name="embedder", **tls) as supervisor:
        assert judged(supervisor, pod, "HEALTHY").phase == "ready"
        # It was adopted, long past the start-up deadline, with no note that it had been ready.
        assert "OVERDUE" not in [decision.reason for decision in supervisor.decisions()]


@pytest.mark.parametrize(
    ("base", "components"),
    [("base", ["tls"]), ("overlays/postgres-qdrant", ["tls", "webhook"]), ("restore", [])],
)
def test_the_api_server_accepts_each_variant_as_restricted(site, tmp_path, base, components):
    objects = render(tmp_path, base, components)
    # A template that breaks the namespace's Pod Security level gets a warning.
    flags = ("--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
    assert len(site.cluster.kubectl("apply", *flags, given=objects).splitlines()) == len(objects)
