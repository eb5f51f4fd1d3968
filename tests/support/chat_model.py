"""An OpenAI-compatible chat server on loopback, which gives the answers that it is handed."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def chat_model(*answers):
    """Yields its URL, and a list that gets each request's messages. An answer may be a dict."""
    prompts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = answers[len(prompts)]
            prompts.append(request["messages"])
            said = answer if isinstance(answer, dict) else {"content": answer}
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **said}}
            reply = {"id": "c", "object": "chat.completion", "created": 0, "choices": [choice]}
            body = json.dumps(reply | {"model": request["model"]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", prompts
        finally:
            server.shutdown()
