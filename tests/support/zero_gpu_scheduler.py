"""A mock of the ZeroGPU scheduler, which the real `spaces` package calls over HTTP."""

from urllib.parse import parse_qsl, urlsplit

from tests.support.http_server import LoopbackServer, RequestHandler


class MockScheduler(LoopbackServer):
    """Grants every run unless `is_quota_exceeded`. With `reuse_worker=False`, each run forks."""

    def __init__(self, directory):
        super().__init__(_SchedulerHandler)
        self.calls = []
        self.is_quota_exceeded, self.reuse_worker = False, True
        cgroup_path = directory / "cgroup"
        cgroup_path.write_text("0::/space\n")
        self.env = {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": self.url,
            "ZEROGPU_OFFLOAD_DIR": str(directory / "tensors"),
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(cgroup_path),
        }

    def get_calls(self, path):
        """Return the query parameters of each request to `path`."""
        return [parameters for call_path, parameters in self.calls if call_path == path]


class _SchedulerHandler(RequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        self.server.calls.append((url.path, dict(parse_qsl(url.query))))
        if url.path != "/schedule":
            self.send_content({})
        elif self.server.is_quota_exceeded:
            self.send_content({"left": 0, "wait": 0}, 429)
        else:
            device = {"nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "allow"}
            self.send_content({"idle": self.server.reuse_worker, **device})
