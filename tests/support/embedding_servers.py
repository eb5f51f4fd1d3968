"""Real Ollama and llama.cpp servers on loopback, serving the default model.

scripts/install-embedding-servers installs them. The provider benchmark uses this module too.
"""

import hashlib
import os
import re
from contextlib import contextmanager

import httpx

from tests.support.processes import ROOT, Process, free_port, wait_until
from woodfrog.settings.embedder import DEFAULT_MODEL
from woodfrog_embedder.backends.local.files import locate

MODEL = "e5-small-v2"
OLLAMA = ROOT / ".tools/ollama/bin/ollama"
LLAMA_CPP = ROOT / ".tools/llama.cpp/bin/llama-server"


class Server(Process):
    """Give `url` to the embedder as provider_url. `http` calls the server directly."""

    def __init__(self, command, log, port, env):
        # None of the developer's own settings for either server, nor their proxy, is passed on.
        super().__init__(command, log, {"PATH": os.environ["PATH"], "HOME": str(log.parent)} | env)
        self.url = f"http://127.0.0.1:{port}/v1"
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=240, trust_env=False)

    def start(self):
        def answers():
            assert self.alive, self.output()
            return self.http.get("/v1/models").is_success

        super().start()
        wait_until(answers, ignoring=httpx.TransportError, what=self.command[0])
        return self

    def embed(self, text):
        """The reply of its OpenAI-compatible route."""
        return self.http.post("/v1/embeddings", json={"model": MODEL, "input": [text]})

    @contextmanager
    def running(self):
        try:
            yield self.start()
        finally:
            self.stop()  # Not `kill`: Ollama must end the process that runs its model.
            self.http.close()


@contextmanager
def ollama(folder, threads=0):
    """Ollama, with the model imported and loaded. With no `threads`, it chooses."""
    port = free_port()
    env = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    with Server([OLLAMA, "serve"], folder / "ollama.log", port, env).running() as server:
        # `ollama create` leaves out the subfolder that names the pooling, so the API is used.
        model, files = locate(DEFAULT_MODEL, None, lambda fetched: None), {}
        for path in [*model.glob("**/*.json"), model / "model.safetensors"]:
            content = path.read_bytes()
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            server.http.post(f"/api/blobs/{digest}", content=content).raise_for_status()
            files[str(path.relative_to(model))] = digest
        order = {"model": MODEL, "files": files, "stream": False}
        order["parameters"] = {"num_thread": threads} if threads else {}
        server.http.post("/api/create", json=order).raise_for_status()
        server.embed("hello").raise_for_status()
        yield server


@contextmanager
def llama_cpp(folder, converter, threads=0):
    """llama.cpp, on the GGUF file that the running Ollama `converter` made of the model."""
    shown = converter.http.post("/api/show", json={"model": MODEL}).json()
    gguf, port = re.search(r"^FROM (.+)", shown["modelfile"], re.MULTILINE)[1], free_port()
    command = [LLAMA_CPP, "--model", gguf, "--embeddings", "--offline", "--no-ui"]
    command += ["--host", "127.0.0.1", "--port", port, "--threads", threads or -1]
    with Server(command, folder / "llama.cpp.log", port, {}).running() as server:
        yield server
