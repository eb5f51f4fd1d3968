"""A real etcd, API server and controller manager on loopback. The tests play the kubelet."""

import json
import os
import secrets
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.support.processes import ROOT, Process, free_port, wait_until

TOOLS = ROOT / ".tools" / "kubernetes" / "bin"
MANIFESTS = ROOT / "deploy" / "kubernetes"
CHART = ROOT / "deploy" / "helm" / "woodfrog"
_CONTROLLERS = (
    "statefulset,deployment,replicaset,serviceaccount,namespace,pvc-protection,garbagecollector"
)


def tool(name):
    if not (TOOLS / name).exists():
        missing = f"{name} is not installed: run scripts/install-kubernetes-tools"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    return TOOLS / name


def render(folder, base="base", components=(), **more):
    """The objects of an operator's own overlay, written as the docs say."""

    def path(part):
        return os.path.relpath(MANIFESTS / part, folder.resolve())

    overlay = {
        "namespace": "woodfrog",
        "resources": [path(base)],
        "components": [path(f"components/{name}") for name in components],
    }
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(overlay | more))
    built = subprocess.run([tool("kustomize"), "build", folder], capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
    return list(yaml.safe_load_all(built.stdout))


def find(objects, kind, name):
    [found] = [each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name)]
    return found


def ago(minutes):
    return (datetime.now(UTC) - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


class Cluster:
    """Its programs get an environment of their own, so none can find a developer's cluster."""

    def __init__(self, folder):
        self.folder, self._port, self._processes = folder, free_port(), []
        self.url = f"https://127.0.0.1:{self._port}"
        self.authority = folder / "certificates" / "apiserver.crt"
        self._token = secrets.token_hex()
        self.env = {
            "PATH": f"{TOOLS}:{os.defpath}",
            "HOME": str(folder),
            "KUBECONFIG": str(self.kubeconfig("admin", self._token)),
        }

    def start(self):
        folder, key = self.folder, self.folder / "accounts.key"
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        etcd, peer = (f"http://127.0.0.1:{self._port + offset}" for offset in (1, 2))
        self._run(
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
            initial_advertise_peer_urls=peer,
            initial_cluster=f"default={peer}",
            unsafe_no_fsync="true",
        )
        server = self._run(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=self._port,
            cert_dir=self.authority.parent,
            token_auth_file=folder / "tokens.csv",
            authorization_mode="RBAC",
            service_account_issuer=self.url,
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.0.0.0/24",
            endpoint_reconciler_type="none",
        )

        def ready():
            assert server.alive, server.output()
            return self.attempt("get", "--raw", "/readyz").returncode == 0

        wait_until(ready, timeout=120, what="the API server")
        self._run(
            "kube-controller-manager",
            kubeconfig=self.env["KUBECONFIG"],
            controllers=_CONTROLLERS,
            leader_elect="false",
            secure_port=0,
        )
        return self

    def close(self):
        for process in reversed(self._processes):
            process.kill()

    def kubeconfig(self, name, token, url=None):
        server = {"server": url or self.url, "certificate-authority": str(self.authority)}
        context = {"cluster": "test", "user": name, "namespace": "woodfrog"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def attempt(self, *arguments, given=()):
        """Run kubectl as an admin. `given` are the objects on its standard input."""
        return subprocess.run(
            [tool("kubectl"), *map(str, arguments)],
            input="\n".join(map(json.dumps, given)),
            env=self.env,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def kubectl(self, *arguments, given=()):
        done = self.attempt(*arguments, given=given)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *arguments):
        """The object, or None."""
        found = self.kubectl("get", *arguments, "--ignore-not-found", "--output", "json")
        return json.loads(found) if found else None

    def _run(self, program, **flags):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        process = Process([tool(program), *words], self.folder / f"{program}.log", self.env)
        self._processes.append(process)
        return process.start()


class Pod:
    """A pod that its controller made, on a node whose kubelet is the test."""

    def __init__(self, cluster, name):
        self._cluster, self.name = cluster, name
        self.uid = wait_until(self.read, what=f"the pod {name}")["metadata"]["uid"]
        binding = {"metadata": {"name": name}, "target": {"name": "node"}}
        self._post("binding", {"apiVersion": "v1", "kind": "Binding", **binding}).check_returncode()

    def read(self):
        return self._cluster.get("pod", self.name)

    def run(self, *, minutes, address=None, restarts=0, after=None):
        """Its container started that long ago. `after` is how the one before it ended."""
        state = {"running": {"startedAt": ago(minutes)}}
        return self._report(state, restarts, after, address)

    def crash(self, **ending):
        return self._report({"waiting": {"reason": "CrashLoopBackOff"}}, 0, ending, None)

    @property
    def doomed(self):
        pod = self.read()
        metadata = pod["metadata"] if pod else {"uid": None}
        return metadata["uid"] != self.uid or "deletionTimestamp" in metadata

    def delete(self, *flags):
        return self._cluster.attempt("delete", "pod", self.name, "--wait=false", *flags)

    def evict(self):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.name}}
        return self._post("eviction", body)

    def finish(self):
        """What a kubelet does once a terminating pod's containers have stopped."""
        self.delete("--force", "--grace-period=0").check_returncode()

    def _report(self, state, restarts, ending, address):
        container = {"name": "embedder", "state": state, "restartCount": restarts}
        container |= {"ready": False, "image": "", "imageID": ""}
        if ending:
            times = {"startedAt": ago(2), "finishedAt": ago(1)}
            container["lastState"] = {"terminated": times | ending}
        status = {"phase": "Running", "containerStatuses": [container]}
        if address:
            status |= {"podIP": address, "podIPs": [{"ip": address}]}
        patch = json.dumps({"status": status})
        self._cluster.kubectl(
            "patch", "pod", self.name, "--subresource=status", "--type=merge", "--patch", patch
        )
        return self

    def _post(self, subresource, body):
        path = f"/api/v1/namespaces/woodfrog/pods/{self.name}/{subresource}"
        return self._cluster.attempt("create", "--raw", path, "--filename=-", given=[body])
