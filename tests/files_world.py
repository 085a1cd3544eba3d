"""A workspace, a scripted model and the HTTP API, for the tests of a task's files."""

import subprocess
from types import SimpleNamespace

from api_rig import http_for
from tuppence.testing import Call, Say

TOOLS = """
from tuppence import current_call, tool


@tool
def export(name: str, source: str = "") -> str:
    '''Save a report.'''
    folder = current_call().workspace
    (folder / name).write_bytes((folder / source).read_bytes() if source else b"a report")
    return "saved"


@tool(effect="dangerous")
def publish() -> str:
    '''Publish it.'''
    return "published"
"""
CONFIG = {"profiles": {"all": {"tools": ["Read", "Write", "Edit", "Bash", "Task", "export", "publish"]}}}


def bash(command):
    return Call("Bash", {"command": command})


def opaque(command):
    """A command whose reach cannot be read from its text."""
    return bash(f"({command})")


def write(path, content):
    return Call("Write", {"file_path": path, "content": content})


def edit(path, old, new):
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})


def tree(folder):
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in folder.rglob("*")
    }


def git(folder, *words, **options):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, **options)


class World:
    def __init__(self, rig, sim):
        self.rig, self.folder, self._scripts = rig.start(CONFIG, tools=TOOLS), rig.folder / "work", {}
        self.folder.mkdir()
        sim.respond = self._respond

    def _respond(self, request):
        calls = next(calls for name, calls in self._scripts.items() if name in request.user_texts[0])
        return Say(calls=[calls[request.step]]) if request.step < len(calls) else "That is all."

    def script(self, *calls):
        self._scripts[name := f"Job {len(self._scripts)}."] = calls
        return name

    def put(self, files):
        for name, content in files.items():
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tree(self.folder)

    async def submit(self, *calls, **fields):
        fields = {"workspace": str(self.folder), "profile": "all"} | fields
        return await self.rig.submit(self.script(*calls), **fields)

    async def run(self, *calls, **fields):
        return (await self.rig.wait(await self.submit(*calls, **fields))).id

    async def get(self, task_id, path="files", **options):
        return await http_for(self.rig).get(f"/v1/tasks/{task_id}/{path}", **options)

    async def listed(self, task_id):
        return {file["path"]: file["change"] for file in (await self.get(task_id)).json()["files"]}

    async def undo(self, task_id, **body):
        return await http_for(self.rig).post(f"/v1/tasks/{task_id}/undo", json=body or None)

    def context(self, task_id):
        return SimpleNamespace(state=SimpleNamespace(id=task_id), settings=self.rig.settings, db=self.rig.db)

    def stored(self):
        return b"".join(path.read_bytes() for path in self.rig.home.changes.glob("changes.db*"))
