"""A loopback Hub with commits, tags and LFS: enough for `huggingface_hub` to push and `datasets` to load."""

import base64
import hashlib
import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.servers import Loopback

TOKEN, READ_TOKEN = "hf_write_secret", "hf_read_secret"


@dataclass
class Repo:
    private: bool = True
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})  # in order: sha to files
    tags: dict = field(default_factory=dict)
    messages: dict = field(default_factory=dict)  # by sha, of the commits that a client made

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, changes):
        files = {name: data for name, data in (self.files | changes).items() if data is not None}
        self.commits[hashlib.sha1(repr((self.head, files)).encode()).hexdigest()] = files
        return self.head


def refusal(status, code, **headers):
    return web.json_response({"error": code}, status=status, headers={"X-Error-Code": code, **headers})


class Hub(Loopback):
    def __init__(self):
        self.repos, self.blobs, self.agents = {}, {}, set()
        self.before, self.after = {}, {}  # by action, functions to run once each; one may give the response
        repo = "/api/datasets/{owner}/{name}"
        super().__init__(
            [
                web.get("/api/whoami-v2", self.whoami),
                web.post("/api/repos/create", self.create),
                web.post("/api/validate-yaml", self.validate),
                web.put("/lfs/{oid}", self.upload),
                web.post("/datasets/{owner}/{name}.git/info/lfs/objects/batch", self.lfs_batch),
                web.get("/datasets/{owner}/{name}/{action:resolve}/{revision}/{path:.+}", self.dispatch),
                web.get(repo, self.dispatch),
                web.route("*", repo + "/{action}", self.dispatch),
                web.route("*", repo + "/{action}/{revision}", self.dispatch),
                web.get(repo + "/{action}/{revision}/{path:.*}", self.dispatch),
            ]
        )

    async def whoami(self, request):
        role = {f"Bearer {TOKEN}": "write", f"Bearer {READ_TOKEN}": "read"}.get(request.headers["Authorization"])
        account = {"name": "me", "orgs": [], "auth": {"accessToken": {"role": role}}}
        return web.json_response(account) if role else refusal(401, "InvalidToken")

    async def create(self, request):
        body = await request.json()
        name = f"{body['organization']}/{body['name']}"
        self.repos.setdefault(name, Repo(private=body.get("private") or body.get("visibility") == "private"))
        return web.json_response({"url": f"{self.address}/datasets/{name}"})

    async def validate(self, _):
        return web.json_response({})

    async def lfs_batch(self, request):
        objects = (await request.json())["objects"]
        for entry in objects:
            entry["actions"] = {"upload": {"href": f"{self.address}/lfs/{entry['oid']}"}}
        return web.json_response({"objects": objects})

    async def upload(self, request):
        self.blobs[request.match_info["oid"]] = await request.read()
        return web.Response()

    async def dispatch(self, request):
        info = request.match_info
        self.agents.add(request.headers.get("User-Agent"))
        action, revision = info.get("action", "revision"), info.get("revision", "main")
        if not (repo := self.repos.get(f"{info['owner']}/{info['name']}")):
            return refusal(404, "RepoNotFound")
        if self.before.get(action) and (response := self.before[action].pop(0)()) is not None:
            return response
        sha = repo.head if revision == "main" else repo.tags.get(revision, revision)
        if sha not in repo.commits:
            return refusal(404, "RevisionNotFound")
        if request.method != "GET" and action in ("preupload", "commit", "tag") and info["owner"] != "me":
            return refusal(403, "Forbidden")
        result = await getattr(self, "on_" + action.replace("-", "_"))(request, repo, sha)
        if self.after.get(action) and (response := self.after[action].pop(0)()) is not None:
            return response
        return result if isinstance(result, web.Response) else web.json_response(result)

    async def on_revision(self, request, repo, sha):
        siblings = [{"rfilename": name} for name in repo.commits[sha]]
        name = f"{request.match_info['owner']}/{request.match_info['name']}"
        return {"id": name, "sha": sha, "private": repo.private, "siblings": siblings}

    async def on_settings(self, request, repo, _):
        body = await request.json()
        repo.private = body.get("private") or body.get("visibility") == "private"
        return {}

    async def on_refs(self, _, repo, __):
        tags = [{"name": tag, "ref": f"refs/tags/{tag}", "targetCommit": sha} for tag, sha in repo.tags.items()]
        return {"branches": [], "converts": [], "tags": tags}

    async def on_commits(self, _, repo, __):
        about = {"authors": [], "date": "2027-01-01T00:00:00.000Z", "title": "", "message": ""}
        return [{"id": sha, **about} for sha in reversed(repo.commits)]

    def entries(self, repo, sha):
        history = list(repo.commits)[: list(repo.commits).index(sha) + 1]
        found = {}
        for name, data in repo.commits[sha].items():
            last = next(commit for commit in history if repo.commits[commit].get(name) == data)
            found[name] = {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            found[name]["lastCommit"] = {"id": last, "title": "", "date": "2027-01-01T00:00:00.000Z"}
            for folder in ("/".join(name.split("/")[:depth]) for depth in range(1, name.count("/") + 1)):
                found[folder] = {"type": "directory", "path": folder, "oid": "0" * 40}
        return found

    async def on_tree(self, request, repo, sha):
        folder, entries = request.match_info.get("path", ""), self.entries(repo, sha)
        if folder and folder not in entries:
            return refusal(404, "EntryNotFound")
        deep = request.query.get("recursive", "").lower() == "true"
        inside = {name: it for name, it in entries.items() if name.startswith(f"{folder}/".lstrip("/"))}
        return [it for name, it in inside.items() if deep or name.rpartition("/")[0] == folder]

    async def on_paths_info(self, request, repo, sha):
        paths = (await request.post()).getall("paths")
        return [entry for name, entry in self.entries(repo, sha).items() if name in paths]

    async def on_resolve(self, request, repo, sha):
        if (data := repo.commits[sha].get(request.match_info["path"])) is None:
            return refusal(404, "EntryNotFound", **{"X-Repo-Commit": sha})
        return web.Response(body=data, headers={"X-Repo-Commit": sha, "ETag": hashlib.sha1(data).hexdigest()})

    async def on_preupload(self, request, *_):
        names = [file["path"] for file in (await request.json())["files"]]
        modes = ["lfs" if name.endswith(".parquet") else "regular" for name in names]
        return {
            "files": [{"path": n, "uploadMode": m, "shouldIgnore": False} for n, m in zip(names, modes, strict=True)]
        }

    async def on_commit(self, request, repo, _):
        header, *operations = map(json.loads, (await request.read()).splitlines())
        if header["value"]["parentCommit"] != repo.head:
            return refusal(412, "ParentMismatch")
        changes = {}
        for value in (operation["value"] for operation in operations):
            content = base64.b64decode(value["content"]) if "content" in value else None
            changes[value["path"]] = self.blobs[value["oid"]] if "oid" in value else content
        sha = repo.commit(changes)
        repo.messages[sha] = f"{header['value']['summary']}\n{header['value']['description']}"
        return {"commitOid": sha, "commitUrl": f"{self.address}/datasets/me/out/commit/{sha}"}

    async def on_tag(self, request, repo, sha):
        tag = (await request.json())["tag"]
        return refusal(409, "TagExists") if tag in repo.tags else repo.tags.update({tag: sha}) or {}
