"""Documents and images as a task's attachments, through the HTTP API."""

import json
import time

import pytest

from api_rig import http_for
from document_files import attached, pdf, picture, scanned, workbook
from rig import calls_then, until
from tuppence.testing import Call, Say, Status
from tuppence.upkeep.retention import Prune

BLIND = {"traits": {"max_images": 0}}
TWO_TIERS = {"tiers": {"budget": ["small"], "standard": ["medium"]}}


async def post(rig, *files, path="/v1/tasks?wait=50", headers=None, **fields):
    async with http_for(rig) as http:
        return await http.post(
            path, json={"prompt": "Summarise this.", "files": files, **fields}, headers=headers
        )


def with_medium(sim, **small):
    return TWO_TIERS | {"models": sim.config(model="medium")["models"] | {"small": small}}


async def test_a_document_reaches_a_task_without_tools_as_text_and_its_bytes_stay_out_of_the_journal(
    rig, sim
):
    rig.start(tools=None)
    file = attached("bill.pdf", pdf("Total due: 41.50"))
    same = {"Idempotency-Key": "one"}
    task = (await post(rig, file, attached("note.txt", "£5 für Zoë".encode("cp1252")), headers=same)).json()
    assert task["status"] == "done"
    (request,) = sim.requests
    assert not request.tools and not request.images
    assert '<file name="bill.pdf">\nTotal due: 41.50\n</file>' in request.user_texts[0]
    assert "£5 für Zoë" in request.user_texts[0]
    assert file["content_base64"][:40] not in json.dumps(rig.events(task["id"], "submitted"))
    again = await post(rig, file, attached("note.txt", "£5 für Zoë".encode("cp1252")), headers=same)
    assert again.json()["id"] == task["id"]

    await rig.ledger_service.change(Prune(time.time() + 1))
    assert rig.db.execute("SELECT count(*) FROM attachments").fetchone()[0] == 0


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
async def test_an_image_is_sent_at_every_step_after_a_crash_and_held_for(rig, sim, api):
    rig.start(api=api)
    sim.respond = calls_then("Seven.", Call("stock", {"sku": "A"}))
    await rig.override(paused=True)
    image = attached("shelf.png", picture((900, 900)))
    task_id = (await post(rig, image, path="/v1/tasks")).json()["id"]
    assert (await rig.wait(task_id)).status == "deferred"
    await rig.crash()
    await rig.override(paused=False)
    await until(lambda: rig.reader.task(task_id).status != "deferred")
    assert (await rig.wait(task_id)).status == "done"
    first, second = sim.requests
    assert len(first.images) == 1 and image["content_base64"] in json.dumps(first.images)
    assert second.extends(first)
    assert rig.budget.spent_usd == sim.bill_usd
    hold = next(commit.hold for commit in rig.line.commits if commit.hold)
    assert hold.fixed_picousd >= first.prompt_tokens * rig.settings.models["small"].price.rates(0, None).input


async def test_a_task_with_an_image_goes_to_a_model_that_sees(rig, sim):
    rig.start(with_medium(sim, **BLIND), tools=None)
    file = attached("till.jpg", picture(format_="JPEG"))
    assert (await post(rig, file, path="/v1/quotes")).json()["model"] == "medium"
    assert (await post(rig, file)).json()["model"] == "medium"
    assert (await post(rig)).json()["model"] == "small"


async def test_a_model_that_refuses_the_image_gives_way_and_is_never_asked_without_it(rig, sim):
    rig.start(with_medium(sim), tools=None)
    refusal = Status(400, message="This model does not support image input")
    sim.respond = lambda request: refusal if request.model == "small" else Say("Red.")
    assert (await post(rig, attached("a.png", picture()))).json()["model"] == "medium"
    sim.respond = lambda request: refusal
    task = (await post(rig, attached("a.png", picture()))).json()
    assert task["status"] == "failed" and "can see its 1 image; medium, small refused" in task["reason"]
    assert all(request.images for request in sim.requests)


async def test_with_no_model_that_sees_a_scan_is_refused_and_a_partly_scanned_file_is_read(rig, sim):
    rig.start({"models": {"small": BLIND}}, tools=None)
    refused = await post(rig, attached("scan.pdf", pdf(scanned)))
    assert refused.status_code == 422 and not sim.requests
    assert "scan.pdf is a scan with no text, and no configured model can see images" in refused.text
    task = (await post(rig, attached("lease.pdf", pdf("The rent is 900.", scanned)))).json()
    assert task["status"] == "done" and "lease.pdf were not read" in task["notices"][0]


async def test_a_thread_keeps_its_images_until_there_are_too_many(rig, sim):
    rig.start({"models": {"small": {"traits": {"max_images": 2}}}}, tools=None)
    for colour in ("red", None, "green", "blue"):
        files = [attached("a.png", picture(colour=colour))] if colour else []
        assert (await post(rig, *files, thread="t")).json()["status"] == "done"
    assert [len(request.images) for request in sim.requests] == [1, 1, 2, 1]
    assert sim.requests[2].extends(sim.requests[1])
    assert files[0]["content_base64"] in json.dumps(sim.requests[3].images)


async def test_tools_find_the_file_itself_in_the_workspace(rig, sim):
    rig.start()
    sim.respond = calls_then("Two.", Call("Read", {"file_path": "stock.xlsx"}))
    data = workbook(["sku", "units"], ["A", 2])
    task = (await post(rig, attached("stock.xlsx", data))).json()
    assert (rig.home.workspace(task["id"]) / "stock.xlsx").read_bytes() == data
    assert "| A | 2 |" in sim.requests[1].tool_results[0]


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        (
            [{"name": "a.pdf", "content_base64": "not base64!"}],
            422,
            "a.pdf: its content_base64 is not base64",
        ),
        ([{"name": "a.pdf"}], 422, "needs content, or content_base64"),
        ([{"name": "a", "content": "x", "content_base64": "eA=="}], 422, "give one"),
        ([{"name": "a", "content": "x", "reading": {"digest": "0"}}], 422, "the service's own field"),
        ([attached("a.bin", b"\0\1\2")], 422, "a.bin is binary"),
        ([attached(name, b"%PDF-" + bytes(10_000_000)) for name in "ab"], 413, "20,000,000 bytes in all"),
        ([{"name": name, "content": "x" * 1_100_000} for name in "ab"], 413, "2,000,000 bytes"),
    ],
    ids=range(7),
)
async def test_a_bad_attachment_is_refused_with_its_cause_and_nothing_is_stored(rig, files, status, cause):
    rig.start(tools=None)
    response = await post(rig, *files)
    assert (response.status_code, cause in response.text) == (status, True), response.text
    assert not rig.reader.tasks(5, None, None).tasks
