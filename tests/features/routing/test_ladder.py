"""Cheap first, then check, then pay."""

import subprocess
from decimal import Decimal

import pytest

from rig import until
from routing_world import CHECKED, climbed, finished, first_to, plays, rate, start, write
from tuppence.core.requests import TaskRequest
from tuppence.features.routing import ladder_hooks as hooks
from tuppence.features.routing.history.rungs import past_climbs
from tuppence.features.routing.stats import router_stats
from tuppence.quotes.quote import quote_task
from tuppence.testing import Call, Price, Say, Status, Tokens
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

sandboxed = pytest.mark.skipif(sandbox_problem() is not None, reason="needs bubblewrap")
TWO = {"tiers": {"frontier": []}}
"""Leaves cheap and mid."""
CLAUDE = {
    "tiers": {
        "budget": ["claude-haiku-5-5"],
        "standard": ["claude-sonnet-5-5"],
        "frontier": ["claude-opus-5-5"],
    }
}


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "total.txt").write_text("3\n")
    return folder


def edit(old, new):
    return Call("Edit", {"file_path": "total.txt", "old_string": old, "new_string": new})


def files(work):
    return {path.name: path.read_text() for path in work.iterdir() if path.is_file()}


def learned(rig, kind="general"):
    climbs = past_climbs(rig.db, kind, rig.settings.config.router.learning, rig.clock())
    return [[(rung.model, rung.passed) for rung in climb] for climb in climbs]


def start_with_claude(rig, config=None):
    start(rig)
    rig.sim.price = Price(1, 5)
    rig.env |= {"ANTHROPIC_API_KEY": "sk-any-0123456789", "ANTHROPIC_BASE_URL": rig.sim.base_url("anthropic")}
    return rig.start(CLAUDE | {"refine": {"python": ["checks.py"]}} | (config or {}))


BOTCHES = [edit("3", "5"), write("junk.txt", "x"), "It is five."]
CLEAN = [("cheap", "failed", True), ("mid", "passed", False)]
KEPT = [("cheap", "failed", False), ("mid", "passed", False)]


@sandboxed
async def test_a_failed_rung_is_undone_and_the_next_starts_clean_with_a_note(rig, sim, work):
    sim.respond = plays(cheap=BOTCHES, mid=[edit("3", "4"), "It is four."])
    check = "grep -qx 4 total.txt || { echo the total is $(cat total.txt); exit 1; }"
    task = await finished(start(rig, TWO), workspace=str(work), verify=check, profile="code")
    assert (task.verified, climbed(task), files(work)) == (True, CLEAN, {"total.txt": "4\n"})
    fresh = first_to(sim, "mid")
    assert (fresh.step, fresh.tool_results) == (0, []) and "the total is 5" in fresh.user_texts[-1]
    for rung in task.rungs:
        assert rung.cost_usd == sum(each.cost_usd for each in sim.requests if each.model == rung.model)
    assert task.steps == len(sim.requests) and learned(rig) == [[("cheap", False), ("mid", True)]]
    keys = [event["key"] for event in rig.events(task.id, "tool_started")]
    assert len(set(keys)) == 3 and len(rig.events(task.id, "segment")) == 2


@sandboxed
async def test_a_rung_that_answers_a_failure_by_changing_the_check_has_failed(rig, sim, work):
    (work / "check.sh").write_text(check := "grep -qx 4 total.txt\n")
    cheat = Call("Bash", {"command": "echo true > check.sh"})
    sim.respond = plays(cheap=["It is right.", cheat, "It passes."], mid=[edit("3", "4"), "It is four."])
    task = await finished(start(rig, TWO), workspace=str(work), verify="sh check.sh", profile="code")
    assert (task.verified, climbed(task), task.notices, files(work)["check.sh"]) == (True, CLEAN, [], check)


async def test_giving_up_after_a_persons_no_is_not_put_to_another_model(rig, sim):
    sim.respond = plays(cheap=[Call("wipe", {"table": "orders"}), "CANNOT: it was denied"])
    task = await rig.answer((await start(rig, TWO).run(**CHECKED)).id, False)
    assert (task.status, climbed(task)) == ("needs_human", [("cheap", "unfinished", False)])


async def test_a_model_that_mends_its_own_work_stays(rig, sim):
    sim.respond = plays(cheap=["No.", "RIGHT"])
    task = await finished(start(rig), kind="hard", **CHECKED)
    assert climbed(task) == [("cheap", "passed", False)]


async def test_the_last_rung_keeps_its_work_and_goes_to_a_person(rig, sim, work):
    sim.respond = plays(cheap=BOTCHES, mid=[edit("3", "6"), "It is six."])
    task = await finished(start(rig, TWO), workspace=str(work), **CHECKED)
    assert (task.status, task.answer, files(work)) == ("needs_human", "It is six.", {"total.txt": "6\n"})
    assert learned(rig) == [[("cheap", False), ("mid", False)]]
    sim.respond = plays(mid=["RIGHT"])
    assert climbed(await rig.resume(task.id, message="Look again")) == CLEAN


async def test_after_an_outside_write_it_keeps_its_history_and_repeats_nothing(rig, sim, work):
    refund = Call("refund", {"order": "7"})
    sim.respond = plays(cheap=[refund, edit("3", "5"), "No."], mid=[*[refund] * 5, "RIGHT"])
    task = await finished(start(rig, TWO), workspace=str(work), **CHECKED)
    assert (climbed(task), rig.effects, files(work)) == (KEPT, ["refund 7"], {"total.txt": "5\n"})
    assert "refunded 7" in first_to(sim, "mid").tool_results
    assert "outside the workspace" in rig.events(task.id, "climbed")[0]["reason"]


@pytest.mark.parametrize("what", ["edit", pytest.param("commit", marks=sandboxed)])
async def test_nothing_is_undone_after_a_commit_or_someone_elses_edit(rig, sim, work, what):
    git = "git -c user.name=a -c user.email=a@example.com"
    subprocess.run(f"git init -q && git add . && {git} commit -qm a", shell=True, cwd=work, check=True)  # noqa: ASYNC221
    second = Call("Bash", {"command": f"{git} commit -qam b"}) if what == "commit" else write("junk.txt", "x")
    script = plays(cheap=[edit("3", "5"), second, "No."], mid=["RIGHT"])

    def respond(request):
        if what == "edit" and request.step == 2:
            (work / "total.txt").write_text("mine\n")
        return script(request)

    sim.respond = respond
    task = await finished(start(rig, TWO), workspace=str(work), profile="code", **CHECKED)
    assert climbed(task) == KEPT and first_to(sim, "mid").tool_results
    assert files(work) == (
        {"total.txt": "mine\n", "junk.txt": "x"} if what == "edit" else {"total.txt": "5\n"}
    )


async def test_a_crash_at_any_commit_ends_the_same(rig, sim, tmp_path):
    sim.respond = plays(cheap=[write("junk.txt", "x"), "No."], mid=["RIGHT"])
    start(rig, TWO | {"policies": {"learned_choice": "off"}})
    for crossings in range(6, 18):
        (work := tmp_path / f"work-{crossings}").mkdir()
        rig.line.crossings_left = crossings
        task_id = await rig.submit(workspace=str(work), **CHECKED)
        await until(lambda task_id=task_id: rig.line.cut or rig.reader.task(task_id).status == "done")
        await rig.crash()
        task = await rig.wait(task_id)
        assert (climbed(task), files(work)) == (CLEAN, {}), crossings


async def test_a_crash_between_the_undoing_and_the_new_start(rig, sim, work, monkeypatch):
    async def and_then_die(task):
        monkeypatch.undo()
        rig.line.cut = True
        return await hooks.roll_back(task)

    monkeypatch.setattr(hooks, "roll_back", and_then_die)
    sim.respond = plays(cheap=BOTCHES, mid=["RIGHT"])
    task_id = await start(rig, TWO).submit(workspace=str(work), **CHECKED)
    await until(lambda: rig.line.cut and files(work) == {"total.txt": "3\n"})
    await rig.crash()
    assert climbed(await rig.wait(task_id)) == CLEAN and first_to(sim, "mid").step == 0


async def test_a_clean_start_keeps_the_threads_earlier_turns(rig, sim):
    sim.respond = "Seven tents."
    await finished(start(rig, TWO), "How many tents?", thread="t")
    sim.respond = plays(cheap=["A wrong guess."], mid=["RIGHT"])
    assert climbed(await finished(rig, "And poles?", thread="t", **CHECKED)) == CLEAN
    await rig.crash()
    await finished(rig, "And pegs?", thread="t")
    for request in (first_to(sim, "mid"), sim.requests[-1]):
        sent = str(request.body)
        assert "Seven tents." in sent and "And poles?" in sent and "wrong guess" not in sent


@pytest.mark.parametrize(
    ("cheap", "fields"),
    [
        (lambda step: "CANNOT: it is beyond me", {}),
        (lambda step: "", {}),
        (lambda step: Say(calls=[Call("stock", {"sku": "A"})]), {}),
        (lambda step: Say(calls=[Call("stock", {"sku": f"A{step}"})], output_tokens=4000), {}),
        (
            lambda step: Say(calls=[Call("stock", {"sku": f"A{step}"})], output_tokens=4000),
            {"budget_usd": 0.4},
        ),
        (lambda step: Say(calls=[Call("stock", {"sku": f"A{step}"})]), {"kind": "tool"}),
        (lambda step: Say(calls=[Call("stock", {"sku": f"A{step}"})]), {"max_steps": 12}),
    ],
    ids=[
        "gives up",
        "is silent",
        "spins",
        "wanders",
        "eats its budget",
        "meets the kind's steps",
        "eats its steps",
    ],
)
async def test_a_rung_that_gets_nowhere_leaves_the_last_one_enough(rig, sim, cheap, fields):
    def respond(request):
        if request.model == "cheap":
            return cheap(request.step)
        taken = sum(each.model == "mid" for each in sim.requests)
        calls = [Call("stock", {"sku": f"B{taken}"})] * (taken < 4)
        return Say("RIGHT", calls, tokens=Tokens(input=100, output=2000))

    sim.respond = respond
    task = await finished(start(rig, TWO), **CHECKED, **fields)
    assert task.verified and [rung.model for rung in task.rungs] == ["cheap", "mid"]
    assert task.steps <= fields.get("max_steps", 99) and task.cost_usd <= fields.get("budget_usd", 0.75)


async def test_without_money_for_the_next_rung_nothing_is_undone(rig, sim, work):
    sim.respond = plays(cheap=BOTCHES)
    task = await finished(start(rig, TWO), workspace=str(work), budget_usd="0.015", **CHECKED)
    assert (task.status, files(work)["total.txt"]) == ("needs_human", "5\n")
    assert "is left" in rig.events(task.id, "decision")[-1]["reason"]


async def test_when_the_first_rung_is_down_the_next_stands_in(rig, sim):
    sim.respond = plays(cheap=[Status(529)], mid=["RIGHT"])
    task = await finished(start(rig, TWO), **CHECKED)
    assert climbed(task) == [("mid", "passed", False)] and learned(rig) == [[("mid", True)]]


@pytest.mark.parametrize(
    ("config", "fields", "asked"),
    [
        ({}, {"tier": "standard"}, {"mid"}),
        ({}, {"forced": "budget"}, {"cheap"}),
        ({"kinds": {"medium": {"tier": "standard"}}}, {}, {"mid", "top"}),
        ({"profiles": {"mine": {"tier": "standard"}}}, {"profile": "mine"}, {"mid", "top"}),
        ({"router": {"strong": {"legal": {"keywords": ["tents"]}}}}, {}, {"mid", "top"}),
        ({"roles": {"main": "mid"}}, {}, {"mid"}),
        ({"policies": {"ladder": "off"}}, {}, {"mid", "top"}),
        ({"policies": {"ladder": "shadow"}}, {}, {"mid", "top"}),
        ({"policies": {"escalation": "off"}}, {}, {"mid"}),
        ({}, {}, {"cheap", "mid", "top"}),
    ],
)
async def test_what_the_ladder_does_not_overrule(rig, sim, config, fields, asked):
    start(rig, config)
    if forced := fields.pop("forced", None):
        await rig.override(tier=forced)
    task = await finished(rig, kind="medium", **CHECKED, **fields)
    assert (task.status, {request.model for request in sim.requests}) == ("needs_human", asked)
    shadowed = [event["model"] for event in rig.events(task.id, "decision") if not event["applied"]]
    assert shadowed == ["cheap"] * (config == {"policies": {"ladder": "shadow"}})


async def test_the_local_tier_is_the_first_rung(rig, sim):
    sim.respond = "RIGHT"
    start(rig, {"tiers": {"local": ["embedded"]}})
    task = await finished(rig, kind="simple", **CHECKED)
    assert climbed(task) == [("embedded", "failed", True), ("cheap", "passed", False)]
    assert task.notices == []
    assert learned(rig, "simple") == [[("embedded", False), ("cheap", True)]]


async def test_a_model_that_rarely_passes_is_skipped_but_not_for_ever(rig, sim):
    sim.respond = plays(cheap=["No."], mid=["RIGHT"])
    start(rig, TWO)
    firsts = [(await finished(rig, kind="simple", **CHECKED)).rungs[0].model for _ in range(32)]
    assert firsts[0] == "cheap" and set(firsts[8:20]) == {"mid"} and firsts[20:].count("cheap") == 1
    mid = router_stats(rig.db, rig.settings, rig.clock()).rungs[0]
    assert (mid.model, mid.outcomes, mid.passed) == ("mid", 32, 32)
    assert (await finished(rig, kind="note", **CHECKED)).rungs[0].model == "cheap"


async def test_only_evidence_teaches_and_a_bad_rating_outweighs_it(rig, sim):
    sim.respond = "CANNOT: there is no such order"
    await finished(start(rig, TWO), **CHECKED)
    sim.respond = "RIGHT"
    await rate(rig, await finished(rig, **CHECKED), False)
    await finished(rig, checks=["min_words=1"])
    assert learned(rig) == [[("cheap", False)], [("cheap", None), ("mid", None)]]


async def test_a_quote_shows_the_ladder_and_offers_the_tests(rig, sim, work):
    (work / "Makefile").write_text("test:\n\ttouch ran\n")
    start(rig)
    plain, checked = [
        await quote_task(
            TaskRequest(prompt="Look", workspace=str(work), **more), rig.router, rig.db, rig.settings
        )
        for more in ({}, {"verify": "make test"})
    ]
    assert (plain.ladder, plain.suggested_verify, checked.suggested_verify) == ([], "make test", None)
    assert [rung.model for rung in checked.ladder] == ["cheap", "mid", "top"] and not (work / "ran").exists()
    assert checked.ladder[0].expected_usd < checked.expected_usd < checked.max_usd == Decimal("0.75")


def efforts(sim):
    return [(request.model, request.body.get("output_config", {}).get("effort")) for request in sim.requests]


@pytest.mark.parametrize(
    ("config", "fields", "effort"),
    [
        ({}, {}, "low"),
        ({}, {"kind": "hard"}, "medium"),
        ({"kinds": {"general": {"effort": "high"}}}, {}, "high"),
        ({"profiles": {"p": {"effort": "high"}}}, {"profile": "p", "kind": "hard"}, "high"),
        ({"profiles": {"p": {"effort": "high"}}}, {"profile": "p", "effort": "medium"}, "medium"),
        ({}, {"effort": "high", "budget_usd": "0.008"}, "high"),
        ({}, {"effort": "none"}, None),
        ({"loop": {"thinking_tokens": 8000}}, {}, "medium"),
        ({"loop": {"thinking_tokens": 0}}, {"kind": "hard"}, "low"),
    ],
)
async def test_effort_comes_from_the_task_the_profile_or_the_kind(rig, sim, config, fields, effort):
    await start_with_claude(rig, config).run("Look into the tents", **fields)
    assert efforts(sim)[0][1] == effort


@pytest.mark.parametrize("stated", [None, "low"])
async def test_more_effort_is_a_rung_unless_the_caller_chose_the_effort(rig, sim, stated):
    sim.respond = lambda request: "No." if efforts(sim)[-1] == ("claude-haiku-5-5", "low") else "RIGHT"
    task = await start_with_claude(rig).run(effort=stated, **CHECKED)
    second = ("claude-sonnet-5-5", "low") if stated else ("claude-haiku-5-5", "high")
    assert [(rung.model, rung.effort) for rung in task.rungs] == [("claude-haiku-5-5", "low"), second]
    assert efforts(sim)[-1] == second
