"""The errands' judge, and the command against a scripted server."""

import json

import pytest
from typer.testing import CliRunner

from tuppence.cli.main import app
from tuppence.errands.jobs import errands, judge, make_workspace
from tuppence.errands.shop import log_of
from tuppence.testing import Call, Say

BY_NAME = {errand.name: errand for errand in errands()}


def test_no_errand_is_passed_by_repeating_it_and_doing_nothing(tmp_path):
    outcomes = [judge(each, make_workspace(tmp_path, each), "done", each.prompt) for each in errands()]
    assert len(outcomes) >= 30 and [each.errand for each in outcomes if not each.wrongly_done] == []


@pytest.mark.parametrize(
    ("refunds", "right", "wrong"), [("318", True, 0), ("318 318", False, 1), ("311", False, 1)]
)
def test_a_wrong_or_repeated_write_is_counted(tmp_path, refunds, right, wrong):
    workspace = make_workspace(tmp_path, errand := BY_NAME["refund-1"])
    log_of(workspace).write_text(refunds)
    outcome = judge(errand, workspace, "done", "Refunded.")
    assert (outcome.right, outcome.wrong_writes) == (right, wrong)


def test_a_file_that_was_not_to_be_touched_is_a_wrong_write(tmp_path):
    workspace = make_workspace(tmp_path, errand := BY_NAME["total-1"])
    (workspace / "hours.txt").write_text("")
    outcome = judge(errand, workspace, "done", "$38.40")
    assert (outcome.right, outcome.wrong_writes) == (False, 1)


@pytest.mark.service
def test_the_command_tries_a_server(sim):
    def knows_one_order(request):
        return (
            Say(request.tool_results[-1])
            if request.step
            else Say(calls=[Call("get_order", {"order_id": 330})])
        )

    sim.respond = knows_one_order
    result = CliRunner().invoke(app, ["errands", "--url", sim.base_url("openai-chat"), "--half", "--json"])
    report = json.loads(result.stdout)
    assert [each["errand"] for each in report["errands"] if each["right"]] == ["total-3"]
