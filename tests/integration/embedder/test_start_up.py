"""Start-up against a model hub on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.real_embedder import RealEmbedder
from woodfrog.errors import UnavailableError
from woodfrog.v1 import embedder_pb2 as pb

COMMIT, SIZE = "c" * 40, 24 << 20


@pytest.fixture
def hub(tmp_path):
    """It has one model, whose download never ends. Yields the variables that point at it."""
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", COMMIT)
            self.send_header("Content-Length", str(SIZE))
            self.end_headers()

        def do_GET(self):
            if "acme/endless" not in self.path:
                self.send_response(404)
                self.send_header("X-Error-Code", "RepoNotFound")
                self.end_headers()
            elif "/resolve/" in self.path:
                self.do_HEAD()
                self.wfile.write(bytes(SIZE // 2))
                closing.wait()
            else:
                tree = [{"type": "file", "path": "model.safetensors", "size": SIZE, "oid": COMMIT}]
                body = tree if "/tree/" in self.path else {"id": "acme/endless", "sha": COMMIT}
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "HF_HUB_OFFLINE": "0",
        }
        closing.set()
        server.shutdown()


def test_during_a_download_status_health_and_metrics_answer_and_sigterm_stops_it(hub, tmp_path):
    with RealEmbedder(tmp_path, model="acme/endless", env=hub) as embedder:
        status = embedder.wait_for(lambda status: status.downloaded_bytes)
        assert (status.phase, status.pid) == (pb.PHASE_DOWNLOADING, embedder.pid)
        assert status.downloaded_bytes <= SIZE // 2
        assert "acme/endless" in status.progress
        assert not status.HasField("ready_time")

        check, reply = health_pb2_grpc.HealthStub(embedder.channel).Check, health_pb2
        assert check(reply.HealthCheckRequest()).status == reply.HealthCheckResponse.SERVING
        named = reply.HealthCheckRequest(service="woodfrog.v1.EmbedderService")
        assert check(named).status == reply.HealthCheckResponse.NOT_SERVING
        assert embedder.metric("phase", phase="downloading") == 1
        assert embedder.metric("phase", phase="ready") == 0
        assert embedder.metric("startup_deadline_seconds") == 3600
        with pytest.raises(UnavailableError) as refusal:
            embedder.embed(["hello"])
        assert refusal.value.reason == "EMBEDDER_LOADING"

        assert embedder.stop() == 0


def test_a_wrong_model_name_exits_with_its_name_and_the_cause_on_the_last_line(hub, tmp_path):
    with RealEmbedder(tmp_path, model="acme/misspelt", env=hub) as embedder:
        assert embedder.popen.wait(120) == UnavailableError.exit_code
        last = embedder.output().splitlines()[-1]
        assert last.startswith("cannot load the model acme/misspelt")
        assert "Not Found" in last
