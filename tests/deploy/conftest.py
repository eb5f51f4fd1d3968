"""A cluster with the shipped manifests applied, and a supervisor under the shipped RBAC."""

import base64
import contextlib
import json
import ssl
import subprocess
import threading
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.cluster import MANIFESTS, Cluster, Pod, find, render
from tests.support.fake_embedder import FakeEmbedder
from tests.support.processes import free_port, wait_until
from tests.support.supervised import Supervised

SERVICE_TOKEN = "s3cret"


class Relay(ThreadingHTTPServer):
    """Passes the supervisor's calls to the API server, so that a test can get in between."""

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), _Relayed)
        self.url, self.cluster = f"http://127.0.0.1:{self.server_port}", cluster
        self.down, self.before_delete, self.deletes = False, lambda: None, []
        self.trust = ssl.create_default_context(cafile=cluster.authority)


class _Relayed(BaseHTTPRequestHandler):
    def relay(self):
        relay = self.server
        if relay.down:
            return
        if self.command == "DELETE":
            relay.before_delete()
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server = HTTPSConnection(relay.cluster.url.removeprefix("https://"), context=relay.trust)
        with contextlib.closing(server):
            server.request(self.command, self.path, sent, dict(self.headers))
            reply = server.getresponse()
            body = reply.read()
        if self.command == "DELETE":
            relay.deletes.append(reply.status)
        self.send_response(reply.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


class Site:
    """One installation: the base with the webhook, and two embedder pods."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder, self.port = cluster, folder, free_port()
        self.webhook_port = self.port + 3
        objects = render(
            folder, components=["webhook"], replicas=[{"name": "embedder", "count": 2}]
        )
        # The one change: with no kube-proxy, the webhook's Service must lead to loopback.
        find(objects, "Service", "webhook")["spec"] = {
            "type": "ExternalName",
            "externalName": "127.0.0.1",
        }
        for hook in find(objects, "ValidatingWebhookConfiguration", "woodfrog")["webhooks"]:
            hook["clientConfig"]["service"]["port"] = self.webhook_port
        cluster.kubectl("apply", "--warnings-as-errors", "--filename=-", given=objects)
        self.certify()
        self._token = cluster.kubectl("create", "token", "supervisor").strip()

    def certify(self):
        """Run the shipped script, and mount its Secret as a kubelet would."""
        script = MANIFESTS / "components" / "webhook" / "certify"
        done = subprocess.run([script], env=self.cluster.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        self.mount("webhook")

    def mount(self, secret):
        for name, contents in self.cluster.get("secret", secret)["data"].items():
            (self.folder / name).write_bytes(base64.b64decode(contents))

    def supervisor(self, folder, *, via=None, **settings):
        """The policy's durations are the defaults, but for the two minutes of failure."""
        return Supervised(
            folder,
            port=self.port,
            driver="kubernetes",
            kubeconfig=self.cluster.kubeconfig("supervisor", self._token, via and via.url),
            webhook_cert=self.folder / "tls.crt",
            webhook_key=self.folder / "tls.key",
            webhook_port=self.webhook_port,
            service_token=SERVICE_TOKEN,
            failure_window=1,
            **settings,
        )

    def clear(self):
        """Remove the embedder's pods, whatever their age. The StatefulSet makes new ones."""
        selector = "--selector=app.kubernetes.io/component=embedder"
        listed = self.cluster.get("pods", selector) or {"items": []}
        for pod in listed["items"]:
            if "nodeName" in pod["spec"]:
                name, ended = pod["metadata"]["name"], json.dumps({"status": {"phase": "Failed"}})
                self.cluster.attempt("patch", "pod", name, "--subresource=status", "-p", ended)
                # The StatefulSet deletes a failed pod too, and may get there first.
                wait_until(lambda pod=pod: self._replaced(pod["metadata"]), what=f"a new {name}")

    def _replaced(self, old):
        pod = self.cluster.get("pod", old["name"])
        if pod and pod["metadata"]["uid"] == old["uid"]:
            self.cluster.attempt("delete", "pod", old["name"], "--force", "--grace-period=0")
            return False
        return pod


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        yield Site(cluster.start(), tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def module_relay(site):
    with Relay(site.cluster) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def relay(module_relay):
    yield module_relay
    module_relay.down, module_relay.before_delete, module_relay.deletes = False, lambda: None, []


@pytest.fixture
def embedder(site, tmp_path):
    """`embedder(minutes=5, loading=True)`: a running pod, with a fake embedder at its address."""
    fakes = []

    def make(number=0, *, minutes, env=None, **behaviour):
        address, folder = f"127.0.0.{number + 2}", tmp_path / f"pod-{len(fakes)}"
        folder.mkdir()
        settings = {"host": address, "service_token": SERVICE_TOKEN, **(env or {})}
        behaviour.setdefault("older_by", minutes * 60)
        fake = FakeEmbedder(folder, site.port, env=settings, **behaviour)
        fakes.append(fake.start())
        wait_until(lambda: "listening" in fake.output(), what="the fake embedder")
        pod = Pod(site.cluster, f"embedder-{number}").run(minutes=minutes, address=address)
        pod.fake = fake
        return pod

    yield make
    site.clear()
    for fake in fakes:
        fake.kill()
