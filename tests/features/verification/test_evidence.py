"""`done` means that the stated checks passed, and `verified` that there is evidence."""

import pytest

from api_rig import http_for
from rig import calls_then
from served_rig import ServedRig
from tuppence.core.errors import InvalidRequest
from tuppence.features.routing.history.outcomes import records
from tuppence.features.verification.check_files import changes, check_files
from tuppence.testing import Call, Price, Say, script
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

sandboxed = pytest.mark.skipif(sandbox_problem() is not None, reason="needs bubblewrap")
CHECKS = """
from tuppence import check

@check(evidence=True)
def adds_up(text):
    return text == "4"

@check
def is_short(text):
    return len(text) < 5
"""


def calls(*steps):
    return script(*(Say(calls=[step]) for step in steps), "That is all.")


def write(name, content):
    return Call("Write", {"file_path": name, "content": content})


def edit(name, old, new):
    return Call("Edit", {"file_path": name, "old_string": old, "new_string": new})


def listed(task):
    return [(each.by, each.passed, each.evidence) for each in task.checked]


def with_a_stronger_model(rig, sim, **config):
    sim.price = {"small": Price(1, 5), "big": Price(3, 15)}
    big = sim.config(model="big", tier="standard")
    return rig.start({"models": big["models"], "tiers": big["tiers"], **config})


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "total.txt").write_text("3\n")
    (folder / "check.sh").write_text("grep -qx 4 total.txt || { echo the total is wrong; exit 1; }\n")
    return folder


@pytest.mark.parametrize(
    ("check", "by", "verified"),
    [("labels=4,5", "form", False), ("is_short", "check", False), ("adds_up", "check", True)],
)
async def test_only_a_check_that_is_declared_as_evidence_verifies(rig, sim, check, by, verified):
    (rig.folder / "house.py").write_text(CHECKS)
    sim.respond = "4"
    task = await rig.start({"refine": {"python": ["house.py"]}}).run("What is 2 + 2?", checks=[check])
    assert (task.status, task.verified, listed(task)) == ("done", verified, [(by, True, verified)])
    config = rig.settings.config.router.learning
    await rig.dispatcher.drain()
    record = records(rig.db, task.kind, ["small"], config, 0)["small"]
    assert (record.tasks, record.outcomes, record.accepted) == (1, verified, verified)


@pytest.mark.parametrize(
    ("goals", "steps", "verified"),
    [
        ([{"tool": "stock", "pattern": "7 in"}], [Call("stock", {"sku": "A"})], True),
        ([{"tool": "refund", "pattern": "52"}], [Call("refund", {"order": "52"})], True),
        ([{"tool": "stock"}, {}], [Call("stock", {"sku": "A"})], False),
        ([{"pattern": "BK-1"}], [Call("stock", {"sku": "BK-1"})], False),
        ([{"pattern": "BK-1"}], [write("a.txt", "BK-1"), Call("Read", {"file_path": "./a.txt"})], False),
        (
            [{"pattern": "BK-1"}],
            [write("a", "BK-1"), Call("Grep", {"pattern": "BK", "output_mode": "content"})],
            False,
        ),
        ([{"tool": "stock", "pattern": "BK-1"}], [Call("stock", {"sku": "BK-1"})], False),
        ([{"tool": "stock"}], [write("a.txt", "a"), Call("stock", {"sku": "./a.txt"})], False),
        ([{"tool": "Grep"}], [Call("Grep", {"pattern": "zzz"})], False),
        ([{"tool": "Write"}], [write("a.txt", "a")], False),
        ([{"pattern": "3"}], [write("a.txt", "a"), Call("Read", {"file_path": "total.txt"})], True),
    ],
)
async def test_a_goal_is_evidence_unless_the_agent_controls_what_met_it(
    rig, sim, work, goals, steps, verified
):
    sim.respond = calls(*steps)
    stated = [{"text": f"Goal {number}", **goal} for number, goal in enumerate(goals)]
    task = await rig.start().run(goals=stated, workspace=str(work))
    assert (task.status, task.verified, len(task.checked)) == ("done", verified, len(goals))


@pytest.mark.parametrize(("strong", "status"), [("Short.", "done"), ("Far too many words.", "needs_human")])
async def test_an_answer_that_fails_its_checks_gets_a_stronger_try_and_then_a_person(
    rig, sim, strong, status
):
    sim.respond = lambda request: strong if request.model == "big" else f"Far too many words, {request.step}."
    task = await with_a_stronger_model(rig, sim).run(checks=["max_words=2"])
    assert (task.status, task.answer, [r.model for r in sim.requests]) == (
        status,
        strong,
        ["small", "small", "big"],
    )
    assert listed(task) == [("form", status == "done", False)] and not task.verified


@sandboxed
async def test_a_failing_command_sends_the_agent_back_and_a_passing_one_verifies(rig, sim, work):
    sim.respond = script("It is right.", Say(calls=[edit("total.txt", "3", "4")]), "Now it is right.")
    task = await rig.start().run(workspace=str(work), verify="sh check.sh")
    assert (task.status, task.verified, listed(task)) == ("done", True, [("verify", True, True)])
    assert (
        "sh check.sh" in sim.requests[0].user_texts[0]
        and "the total is wrong" in sim.requests[1].user_texts[-1]
    )


@sandboxed
async def test_work_that_never_passes_is_not_done(rig, sim, work):
    sim.respond = lambda request: ["It is right.", "Surely so.", "No doubt.", "Yes."][request.step]
    task = await with_a_stronger_model(rig, sim).run(workspace=str(work), verify="sh check.sh")
    assert (task.status, task.model, listed(task)) == ("needs_human", "big", [("verify", False, True)])


@sandboxed
async def test_a_check_that_the_agent_changed_is_no_evidence_even_a_turn_later(rig, sim, work):
    sim.respond = calls(edit("check.sh", "exit 1", "exit 0"))
    rig.start()
    for _ in range(2):
        task = await rig.run(workspace=str(work), verify="sh check.sh", thread="t")
        assert (task.status, task.verified) == ("done", False) and "check.sh" in task.checked[0].note


@pytest.mark.parametrize("approved", [True, False])
async def test_without_a_sandbox_the_command_waits_for_a_person(rig, sim, work, approved):
    task = await rig.start({"tools": {"bash_sandbox": False}}).run(workspace=str(work), verify="touch ran")
    assert (task.status, task.question.arguments) == ("waiting", {"command": "touch ran"})
    task = await rig.answer(task.id, approved)
    assert (task.status == "done", task.verified, (work / "ran").exists()) == (approved,) * 3


async def test_it_needs_the_right_to_use_bash(rig):
    with pytest.raises(InvalidRequest, match="Bash"):
        await rig.start({"profiles": {"reader": {"tools": ["Read"]}}}).submit(profile="reader", verify="true")
    secret = (await http_for(rig).post("/v1/keys", json={"name": "k", "daily_usd": 1})).json()["secret"]
    body, headers = {"prompt": "Hi", "verify": "true"}, {"Authorization": f"Bearer {secret}"}
    assert (await http_for(rig).post("/v1/tasks", json=body, headers=headers)).status_code == 403


@pytest.mark.parametrize(
    ("command", "changed", "is_void"),
    [
        ("pytest -q", "app.py", False),
        ("pytest -q", "tests/test_new.py", False),
        ("pytest -q", "tests/test_app.py", True),
        ("pytest -q", "tests/conftest.py", True),
        ("pytest -q", "pytest.ini", True),
        ("python -m pytest", "pytest.py", True),
        ("python3 -m unittest", "argparse.py", True),
        ("make test", "Makefile", True),
        ("make test", "bin/inner.sh", True),
        ("make test", "app.py", False),
        ("pytest -q", "checkout.py", False),
        ("bash -euo pipefail run.sh", "run.sh", True),
        ("sha256sum -c SUMS", "SUMS", True),
        ("python grade.py", "want.txt", True),
        ("diff want.txt app.py", "want.txt", True),
        ("diff want.txt app.py", "app.py", False),
        ("diff SUMS out.txt", "SUMS", True),
        ("diff SUMS out.txt", "out.txt", False),
        ("npm test", "package.json", True),
        ("./run.sh", "run.sh", True),
        ("./run.sh", "bin/inner.sh", True),
        ("cd bin && CI=1 timeout 5 bash inner.sh", "bin/inner.sh", True),
        ("python absent.py", "absent.py", True),
        ("diff out.txt want.txt", "want.txt", True),
        ("diff out.txt want.txt", "out.txt", False),
        ("test -f out.txt && grep -q 4 out.txt", "out.txt", False),
        ("grep -q 4 out.txt", "tests/test_app.py", False),
    ],
)
def test_what_counts_as_the_check_itself(tmp_path, command, changed, is_void):
    for name in ("app.py", "tests/test_app.py", "run.sh", "bin/inner.sh", "want.txt", "checkout.py", "SUMS"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("sh bin/inner.sh\n")
    (tmp_path / "Makefile").write_text("test: app.py\n\tsh bin/inner.sh\n")
    (tmp_path / "grade.py").write_text("assert open('want.txt').read()\n")
    before = check_files(command, tmp_path)
    (tmp_path / changed).write_text("changed\n")
    assert changes(before, check_files(command, tmp_path, before)) == [changed] * is_void


def test_tests_that_are_all_the_agents_own_are_no_evidence(tmp_path):
    before = check_files("pytest", tmp_path)
    (tmp_path / "test_it.py").write_text("def test_it(): pass\n")
    assert changes(before, check_files("pytest", tmp_path, before)) == ["test_it.py"]


def test_a_verify_command_from_the_command_line(tmp_path, sim):
    (work := tmp_path / "work").mkdir()
    (work / "check.sh").write_text("grep -qx 4 total.txt\n")
    sim.respond = calls_then("That is all.", Call("Write", {"file_path": "total.txt", "content": "4\n"}))
    with ServedRig(tmp_path, sim.config()) as service:
        task = service.cli_json("run", "Add 2 and 2", "--workspace", work, "--verify", "sh check.sh")
        assert (task["status"], task["verified"]) == (
            ("waiting", False) if sandbox_problem() else ("done", True)
        )
