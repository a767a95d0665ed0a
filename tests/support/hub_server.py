"""A mock of the Hugging Face Hub: the routes that the real client uses to upload and download."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from tests.support.http_server import LoopbackServer, RequestHandler

VALID_TOKEN = "hf_valid"
_LFS_THRESHOLD_BYTES = 10**6


@dataclass
class Repository:
    private: bool = True
    files: dict[str, bytes] = field(default_factory=dict)
    commit_count: int = 0
    hardware: str | None = None

    @property
    def commit_hash(self):
        return f"{self.commit_count:040x}"


class MockHub(LoopbackServer):
    """The account is a free one: its Spaces may use only `allowed_hardware`.

    `fault` is "truncate" (large downloads), "disconnect" (no response), or a tuple of the status
    code, message and error code with which every request fails.
    """

    def __init__(self, cache_directory):
        super().__init__(_HubHandler)
        self.repositories, self.lfs_objects = {}, {}
        self.request_count, self.fault = 0, None
        self.allowed_hardware = {"zero-a10g"}
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(cache_directory),
            "HF_HUB_CACHE": str(cache_directory / "hub"),
            "HF_TOKEN": VALID_TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
        }


class _HubHandler(RequestHandler):
    def write_body(self, body):
        is_truncated = self.server.fault == "truncate" and len(body) > _LFS_THRESHOLD_BYTES
        self.wfile.write(body[:1000] if is_truncated else body)

    def send_hub_error(self, status_code, message, error_code=""):
        headers = {"X-Error-Message": message, "X-Error-Code": error_code}
        self.send_content({"error": message}, status_code, headers)

    def dispatch_request(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.request_count += 1
        if hub.fault == "disconnect":
            return None
        if isinstance(hub.fault, tuple):
            return self.send_hub_error(*hub.fault)
        if path.startswith("/lfs/"):
            hub.lfs_objects[path.removeprefix("/lfs/")] = body
            return self.send_content({})
        if self.headers.get("Authorization") != f"Bearer {VALID_TOKEN}":
            return self.send_hub_error(401, "Invalid credentials in Authorization header")
        if path == "/api/validate-yaml":
            return self.send_content({"errors": [], "warnings": []})
        if path == "/api/repos/create":
            return self.create_repository(json.loads(body))
        match = re.fullmatch(r"(?:/api)?(?:/models|/spaces)?/([^/]+/[^/.]+)(.*)", path)
        repo_id, route = match.groups()
        if repo_id not in hub.repositories:
            return self.send_hub_error(404, "Not found", "RepoNotFound")
        return self.handle_repository_route(repo_id, route, body)

    do_GET = do_HEAD = do_POST = do_PUT = dispatch_request

    def create_repository(self, payload):
        hub, hardware = self.server, payload.get("hardware", "cpu-basic")
        repo_id = f"{payload['organization']}/{payload['name']}"
        is_space = payload.get("type") == "space"
        if is_space and hardware not in hub.allowed_hardware:
            return self.send_hub_error(402, "This hardware requires a subscription")
        private = payload.get("visibility") == "private"
        hub.repositories.setdefault(repo_id, Repository(private, hardware=hardware))
        return self.send_content({"url": f"{hub.url}/{'spaces/' * is_space}{repo_id}"})

    def handle_repository_route(self, repo_id, route, body):
        hub, repository = self.server, self.server.repositories[repo_id]
        files, commit_hash = repository.files, repository.commit_hash
        if route in ("/runtime", "/hardware"):
            hardware = json.loads(body)["flavor"] if body else repository.hardware
            if body and hardware not in hub.allowed_hardware:
                return self.send_hub_error(402, "This hardware requires a subscription")
            repository.hardware = hardware
            return self.send_content({"stage": "RUNNING", "hardware": {"requested": hardware}})
        if route.startswith("/preupload"):
            entries = [
                {
                    "path": file["path"],
                    "uploadMode": "lfs" if file["size"] > _LFS_THRESHOLD_BYTES else "regular",
                    "shouldIgnore": False,
                }
                for file in json.loads(body)["files"]
            ]
            return self.send_content({"files": entries})
        if route.endswith("/objects/batch"):
            entries = [
                entry | {"actions": {"upload": {"href": f"{hub.url}/lfs/{entry['oid']}"}}}
                for entry in json.loads(body)["objects"]
            ]
            return self.send_content({"objects": entries})
        if route.startswith("/commit"):
            self.apply_commit(repository, body)
            commit_url = f"{hub.url}/{repo_id}/commit/{repository.commit_hash}"
            return self.send_content({"commitOid": repository.commit_hash, "commitUrl": commit_url})
        if route.startswith("/resolve"):
            content = files[route.split("/", 3)[3]]
            headers = {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": commit_hash}
            return self.send_content(content, headers=headers)
        if route.startswith("/tree"):
            entries = [
                {"type": "file", "path": path, "size": len(data), "oid": _compute_sha1(data)}
                for path, data in files.items()
            ]
            return self.send_content(entries)
        if route not in ("", "/revision/main", f"/revision/{commit_hash}"):
            return self.send_hub_error(404, "Invalid revision", "RevisionNotFound")
        siblings = [{"rfilename": path} for path in files]
        return self.send_content(
            {"id": repo_id, "sha": commit_hash, "private": repository.private, "siblings": siblings}
        )

    def apply_commit(self, repository, body):
        for operation in map(json.loads, body.splitlines()[1:]):
            kind, value = operation["key"], operation["value"]
            if kind == "deletedFile":
                del repository.files[value["path"]]
            elif kind == "lfsFile":
                repository.files[value["path"]] = self.server.lfs_objects[value["oid"]]
            else:
                repository.files[value["path"]] = base64.b64decode(value["content"])
        repository.commit_count += 1


def _compute_sha1(data):
    return hashlib.sha1(data).hexdigest()
