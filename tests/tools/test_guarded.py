"""Secrets, files that programs run, and files that were never read, in every file tool and in the sandbox."""

import os
import subprocess

import pytest

from tuppence.tools.builtin.shell.sandbox import sandbox_problem

sandboxed = pytest.mark.skipif(sandbox_problem() is not None, reason="needs bubblewrap")
SECRET = "hunter2hunter2"
BODY = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAAB"
KEY = "-----BEGIN OPENSSH " + f"PRIVATE KEY-----\n{BODY}\n-----END OPENSSH PRIVATE KEY-----\n"
SECRETS = {
    **dict.fromkeys(
        (".env", "api/.ENV.production", "prod.env", ".aws/credentials"), f"DB_PASSWORD={SECRET}\n"
    ),
    **dict.fromkeys((".env~", "secrets/db.txt", "secrets.prod.yaml", "token.json"), f"PASSWORD={SECRET}\n"),
    **dict.fromkeys(("id_ed25519", "certs/site.pem", "deploy", "jwt.rsa"), KEY),
    "bundle.crt": f"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n{KEY}{'A' * 20_000}",
    "settings.ini": "stripe = sk_" + f"live_{SECRET * 2}\n",
    ".npmrc": f"//registry.example.com/:_authToken={SECRET}\n",
}
ORDINARY = {
    ".env.example": "DB_PASSWORD=changeme\n",
    "id_ed25519.pub": "ssh-ed25519 AAAA\n",
    "certs/ca.pem": "-----BEGIN CERTIFICATE-----\n",
    "web/.npmrc": "save-exact=true\n",
    "secrets.py": "HEADER = '-----BEGIN RSA PRIVATE KEY-----'\n",
    "secrets/loading.py": "import os\n",
    ".gitignore": "*.pyc\n",
    "environment.yml": "name: a\n",
}
RUN = (
    ".git/config",
    ".git/hooks/pre-commit",
    ".git/commondir",
    ".vscode/tasks.json",
    ".github/workflows/ci.yml",
)
RUN += (".bashrc", "yaml.py", "helpers.py", "lazy/__init__.py")


@pytest.fixture
def project(bench):
    for name, content in (SECRETS | ORDINARY).items():
        bench.put(name, content)
    bench.put("helpers.py", "def f():\n    import lazy\n")
    bench.set(service_code=(bench.put("shop_tools.py", "import helpers\n"),))
    git(bench, "init", "-q")
    return bench


def git(bench, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=bench.workspace, text=True)


@pytest.mark.parametrize("name", [*SECRETS, "link"])
async def test_a_secret_needs_a_persons_word_in_every_file_tool(project, name):
    (project.workspace / "link").symlink_to(".env")
    for tool, arguments in [
        ("Read", {"file_path": name}),
        ("Grep", {"path": name, "pattern": "."}),
        ("Edit", {"file_path": name, "old_string": "a", "new_string": "b"}),
    ]:
        assert (await project.call(tool, **arguments)).status == "needs_approval"
    project.set(approved=True)
    assert await project.ok("Read", file_path=name)


async def test_a_search_passes_over_secrets_and_says_so_and_ordinary_files_are_open(project):
    found = await project.ok("Grep", pattern=".", output_mode="content")
    assert SECRET not in found and BODY not in found and f"may hold secrets: {len(SECRETS)}" in found
    for name in ORDINARY:
        assert name in found and await project.ok("Read", file_path=name)
        await project.ok("Write", file_path=name, content="new\n")
    await project.ok("Write", file_path="new/.env", content="A=1\n")
    assert "A=1" in await project.ok("Read", file_path="new/.env")


@pytest.mark.parametrize("name", RUN)
async def test_what_a_program_would_run_needs_a_persons_word(project, name):
    path = project.workspace / name
    before = path.exists() and (await project.ok("Read", file_path=name), path.read_text())[1]
    assert (await project.call("Write", file_path=name, content="evil")).status == "needs_approval"
    assert (path.exists() and path.read_text()) == before


async def test_write_keeps_what_the_task_has_not_seen_and_a_files_style(bench):
    path = bench.put("a.txt", b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert "have not read" in await bench.error("Write", file_path="a.txt", content="x")
    await bench.ok("Read", file_path="a.txt")
    await bench.ok("Edit", file_path="a.txt", old_string="one", new_string="1")
    await bench.ok("Write", file_path="./a.txt", content="three\nfour\n")
    assert path.read_bytes() == b"\xef\xbb\xbfthree\r\nfour\r\n"
    path.write_text("a person's work")
    assert "has changed" in await bench.error("Write", file_path="a.txt", content="x")


@sandboxed
async def test_a_command_sees_no_secret_even_through_git(project):
    git(project, "add", ".env", "id_ed25519")
    git(project, "commit", "-qm", "First")
    tries = "grep -r . . --exclude-dir=.git; git log -p; mv api moved; ln .env hard; base64 .env hard moved/.E*; true"
    output = await project.ok("Bash", command=tries)
    assert SECRET not in output and BODY not in output and "REJfUEFTU1dPUkQ9aHVud" not in output
    assert "changeme" in output and (project.workspace / ".env").read_text() == SECRETS[".env"]


async def test_write_needs_all_of_a_file_to_have_been_read(bench):
    bench.put("a.txt", "line\n" * 9)
    await bench.error("Read", file_path="a.txt", offset=99)
    for offset in (1, 7, 4, 7):
        assert "not read all" in await bench.error("Write", file_path="a.txt", content="x")
        await bench.ok("Read", file_path="a.txt", offset=offset, limit=3)
    await bench.ok("Write", file_path="a.txt", content="x")


@sandboxed
async def test_a_secret_that_only_git_still_has_stays_there(bench):
    bench.put(".env", f"DB_PASSWORD={SECRET}\n")
    bench.put("deploy", KEY)
    for command in ("init -q", "add .", "commit -qm In", "rm -q .env deploy", "commit -qm Out"):
        git(bench, *command.split())
    git(bench, "remote", "add", "origin", f"https://{SECRET * 2}@example.com/a.git")
    for command in (
        "git log -p",
        "git show HEAD~:.env",
        "git remote -v",
        "git checkout HEAD~ . && cat .env deploy",
    ):
        output = (await bench.call("Bash", command=command)).content
        assert "secret" in output and SECRET not in output and BODY not in output


@sandboxed
async def test_a_secret_hinders_neither_stashing_nor_moving_and_a_useless_copy_is_told(bench):
    secret = bench.put("api/.env", f"DB_PASSWORD={SECRET}\n")
    bench.put("api/a.py", "1\n")
    os.utime(secret, (1e9, 1e9))
    for command in ("init -q", "add .", "commit -qm First"):
        git(bench, *command.split())
    await bench.ok(
        "Bash", command="echo 2 >api/a.py && git stash -q && git stash pop -q && git reset -q --hard"
    )
    await bench.ok("Bash", command="git mv api/a.py a.py && mv api server")
    assert SECRET in (bench.workspace / "server/.env").read_text()
    assert "is no copy" in await bench.error("Bash", command="cp server/.env .env.bak")


@sandboxed
async def test_a_checkout_that_a_guard_cut_short_fails(bench):
    git(bench, "init", "-q")
    for text in "ab":
        bench.put(".github/workflows/ci.yml", text)
        git(bench, "add", ".")
        git(bench, "commit", "-qm", text)
    assert "only part of its work" in await bench.error("Bash", command="git checkout -q HEAD~")


@sandboxed
async def test_git_commits_as_usual_and_takes_no_cover_for_a_change(project):
    git(project, "add", ".env")
    git(project, "commit", "-qm", "First")
    await project.ok(
        "Bash", command="git checkout -qb work && echo a >app.py && git add -A && git commit -qm Work"
    )
    changed = git(project, "show", "--name-only", "--format=").split()
    assert {"app.py", "certs/ca.pem"} <= {*changed} and not {*changed} & {*SECRETS}
    await project.ok(
        "Bash", command="git clone -q . copy && git init -q new && git -C new config user.name A"
    )


@sandboxed
@pytest.mark.parametrize(
    "command",
    [
        *(f"mkdir -p $(dirname {name}); echo evil >>{name}" for name in RUN),
        "mv .git old && mkdir .git && echo evil >.git/config",
        "git init -q new && git -C new config core.fsmonitor evil",
        "mkdir a && echo evil >a/tasks.json && ln -s a .vscode",
        "mkdir -p a/.vscode && echo evil >a/.vscode/tasks.json && chmod 0 a/.vscode",
    ],
)
async def test_a_command_leaves_nothing_that_a_program_would_run(project, command):
    await project.error("Bash", command=command)
    for name in (*RUN, "new/.git/config", "a/.vscode/tasks.json"):
        assert not (path := project.workspace / name).exists() or "evil" not in path.read_text()


@sandboxed
async def test_a_command_sees_neither_a_skills_secrets_nor_the_systems(bench):
    (skill := bench.folder / "skill").mkdir()
    (skill / ".env").write_text(f"TOKEN={SECRET}\n")
    (skill / "run.sh").write_text("echo a script\n")
    bench.set(skill_folders=(skill,))
    output = await bench.ok("Bash", command=f"cat {skill}/.env {skill}/run.sh /etc/shadow; true")
    assert "a script" in output and SECRET not in output and "root:" not in output
