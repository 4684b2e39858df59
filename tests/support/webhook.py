"""A webhook on loopback, which keeps what it is sent."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = "T000-s3cr3t-part"


@dataclass
class Webhook:
    url: str = ""
    bodies: list = field(default_factory=list)
    paths: list = field(default_factory=list)
    pauses: list = field(default_factory=list)
    answers: list = field(default_factory=list)
    """(status, headers) for the next requests. After them, 200."""

    def take(self):
        """The texts that arrived since the last call."""
        texts = [body["text"] for body in self.bodies]
        self.bodies.clear()
        return texts


@contextmanager
def running_webhook(monkeypatch):
    """Set up as the place for alerts. `pauses` has what delivery would have slept."""
    webhook = Webhook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            webhook.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            webhook.paths.append(self.path)
            status, headers = webhook.answers.pop(0) if webhook.answers else (200, {})
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        webhook.url = f"http://127.0.0.1:{server.server_port}/hooks/{SECRET}"
        monkeypatch.setenv("REGRESSION_WEBHOOK_URL", webhook.url)
        monkeypatch.setattr("tracekit_replay.alerts.webhook.sleep", webhook.pauses.append)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield webhook
        finally:
            server.shutdown()
