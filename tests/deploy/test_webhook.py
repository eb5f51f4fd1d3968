"""Real kubectl, through a real API server, against the supervisor's admission webhook."""

import re
import ssl
import urllib.error
import urllib.request

import pytest

from tests.support.cluster import Pod, tool
from tests.support.processes import Process, wait_until

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def supervisor(site, module_relay, tmp_path_factory):
    with site.supervisor(tmp_path_factory.mktemp("supervisor"), via=module_relay) as running:
        yield running


def reviews(supervisor, result):
    return supervisor.metric("woodfrog_supervisor_webhook_reviews_total", result=result)


def assert_refused(pod, words):
    for attempt in (pod.delete(), pod.delete("--force", "--grace-period=0"), pod.evict()):
        assert attempt.returncode == 1
        assert "(TooManyRequests)" in attempt.stderr
        assert re.search(words, attempt.stderr), attempt.stderr
    assert not pod.doomed


def test_deleting_and_evicting_a_5_minute_old_embedder_are_refused(site, supervisor, embedder):
    pod = embedder(minutes=5)
    assert_refused(pod, r"TOO_YOUNG.*up for [4-9] min.*Wait 2\d min")
    collection = "/api/v1/namespaces/woodfrog/pods?fieldSelector=spec.nodeName=node"
    assert "TOO_YOUNG" in site.cluster.attempt("delete", "--raw", collection).stderr

    def recorded():
        return [each.reason for each in supervisor.decisions() if each.trigger == "webhook"]

    assert recorded() == ["TOO_YOUNG"] * 4
    assert "TOO_YOUNG" in pod.delete("--dry-run=server").stderr
    assert (len(recorded()), reviews(supervisor, "refused")) == (4, 5)


def test_a_35_minute_old_embedder_is_refused_while_it_loads_and_may_go_once_ready(
    supervisor, embedder
):
    pod = embedder(minutes=35, loading=True)
    supervisor.embedder(lambda e: e.phase == "loading", name=pod.name)
    assert_refused(pod, r"STILL_LOADING.*up for 3\d min.*Wait until it is ready, or 2\d min")

    pod.fake.set(loading=False)
    supervisor.embedder(lambda e: e.phase == "ready", name=pod.name)
    assert pod.delete("--dry-run=server").returncode == 0
    assert pod.evict().returncode == 0
    assert pod.doomed


def test_a_drain_waits_for_a_young_embedder_and_then_takes_it(site, supervisor, embedder, tmp_path):
    cluster, pod = site.cluster, embedder(minutes=5)
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}}
    cluster.kubectl("create", "--filename=-", given=[node])
    command = [tool("kubectl"), "drain", "node", "--delete-emptydir-data"]
    drain = Process(command, tmp_path / "drain.log", cluster.env).start()
    try:
        wait_until(lambda: re.search("will retry.*TOO_YOUNG", drain.output()))
        assert not pod.doomed
        pod.fake.set(older_by=90 * 60)
        pod.run(minutes=90)
        wait_until(lambda: pod.doomed)
        pod.finish()
        assert drain.popen.wait(60) == 0, drain.output()
    finally:
        drain.kill()


def test_a_pod_with_no_running_container_may_go(site, supervisor, embedder):
    crashing = Pod(site.cluster, "embedder-0").crash(exitCode=1)
    never_started = Pod(site.cluster, "embedder-1")
    before = reviews(supervisor, "allowed")
    assert (crashing.delete().returncode, never_started.evict().returncode) == (0, 0)
    assert (crashing.doomed, never_started.doomed) == (True, True)
    assert reviews(supervisor, "allowed") >= before + 2


def test_other_pods_are_evicted_as_ever(site, supervisor):
    selector = "--selector=app.kubernetes.io/component=memory"
    [memory] = wait_until(lambda: (site.cluster.get("pods", selector) or {}).get("items"))
    pod, before = Pod(site.cluster, memory["metadata"]["name"]), reviews(supervisor, "allowed")
    assert pod.evict().returncode == 0
    assert reviews(supervisor, "allowed") == before + 1
    pod.finish()


def test_a_supervisor_that_is_down_holds_up_nothing_nor_does_it_stop_a_pod_from_ending(
    supervisor, embedder
):
    leaving, staying = embedder(0, minutes=5), embedder(1, minutes=5)
    supervisor.kill()
    try:
        assert leaving.delete().returncode == 0
    finally:
        supervisor.start()
    # Its container is young and still runs, but it is terminating.
    leaving.finish()
    assert_refused(staying, "TOO_YOUNG")


def test_what_it_cannot_judge_goes_ahead_with_a_warning(supervisor, relay, embedder):
    pod, before = embedder(minutes=5), reviews(supervisor, "unjudged")
    relay.down = True
    unjudged = pod.delete("--dry-run=server")
    assert (unjudged.returncode, "Woodfrog did not judge this" in unjudged.stderr) == (0, True)
    assert reviews(supervisor, "unjudged") == before + 1
    relay.down = False
    assert_refused(pod, "TOO_YOUNG")


def test_a_renewed_certificate_needs_no_restart(site, supervisor, embedder):
    pod, before = embedder(minutes=5), (site.folder / "tls.crt").read_text()
    site.certify()
    assert (site.folder / "tls.crt").read_text() != before
    wait_until(lambda: "TOO_YOUNG" in pod.delete("--dry-run=server").stderr)


def test_what_is_no_review_is_a_bad_request(site, supervisor):
    trust = ssl.create_default_context(cafile=site.folder / "tls.crt")
    trust.check_hostname = False
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
    )
    for body in (b"{", b"{}", b'{"request": {"uid": 1}}'):
        with pytest.raises(urllib.error.HTTPError, match="400: Send an AdmissionReview"):
            opener.open(f"https://127.0.0.1:{site.webhook_port}", body)


# It goes last, since it removes the installation.
def test_a_namespace_with_a_young_embedder_can_be_deleted(site, supervisor, embedder):
    pod = embedder(minutes=5)
    assert_refused(pod, "TOO_YOUNG")
    site.cluster.kubectl("delete", "namespace", "woodfrog", "--wait=false")
    wait_until(lambda: pod.doomed)
    pod.finish()
    wait_until(lambda: not site.cluster.get("namespace", "woodfrog"), timeout=120)
