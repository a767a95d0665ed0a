"""Base classes for the mock HTTP services that the tests run on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LoopbackServer(ThreadingHTTPServer):
    """Serves in a background thread inside a `with` block."""

    def __init__(self, handler_class):
        super().__init__(("127.0.0.1", 0), handler_class)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class RequestHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_content(self, content, status_code=200, headers=None):
        """Send `content`, as JSON unless it is bytes."""
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status_code)
        defaults = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (defaults | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.write_body(body)

    def write_body(self, body):
        self.wfile.write(body)
