"""A local model's tool steps, with a scripted model that makes the mistakes which real ones make."""

import json

import pytest

from tuppence.local.text_calls import calls_in
from tuppence.testing import Call, Say, Status, script

LOCAL = {"models": {"small": {"usd_per_mtok": 0}}, "tiers": {"local": ["small"], "budget": []}}
TOOLS = """
    from pathlib import Path
    from tuppence import ToolError, tool

    @tool(effect="read")
    def get_order(order_id: int) -> dict:
        '''Look up an order and its status.'''
        return {"customer_id": 4, "status": "cancelled" if order_id == 5 else "shipped"}

    @tool(effect="read")
    def get_customer(customer_id: int) -> dict:
        '''Look up a customer's city.'''
        if customer_id != 4:
            raise ToolError("No such customer.")
        return {"city": "Bergen"}

    @tool
    def refund_order(order_id: int) -> str:
        '''Refund an order.'''
        with (Path(__file__).parent / "effects.log").open("a") as log:
            log.write(f"refund {order_id}\\n")
        return "Refunded."
"""


def written(name, **arguments):
    return json.dumps({"name": name, "arguments": arguments})


def made(name, **arguments):
    return Say(calls=[Call(name, arguments)])


def verdict(text):
    return json.dumps({"required": "", "actual": "", "verdict": text})


def answer(text):
    return json.dumps({"answer": text})


def choices(request):
    """The tools that a constrained request allows, with None for an answer."""
    options = request.body["response_format"]["json_schema"]["schema"]["anyOf"]
    return {option["properties"].get("name", {"enum": [None]})["enum"][0] for option in options}


async def run(rig, prompt, *replies, **fields):
    rig.sim.respond = script(*replies)
    return await rig.start(LOCAL, tools=TOOLS).run(prompt, **fields)


ORDER, REFUND = written("get_order", order_id=5), written("refund_order", order_id=5)
STATUS = "What is the status of order 5?"


@pytest.mark.parametrize(
    "form",
    ["{}", "<tool_call>\n{}\n</tool_call>", "[{}]", "<|tool_call|>[{}]", "```json\n{}\n```", "{0}\n{0}"],
)
async def test_a_reply_that_is_nothing_but_calls_is_those_calls(rig, sim, form):
    task = await run(rig, STATUS, form.format(ORDER), "Cancelled.")
    assert (task.status, task.answer, len(sim.requests)) == ("done", "Cancelled.", 2)
    assert ["cancelled" in result for result in sim.requests[1].tool_results] == [True]


@pytest.mark.parametrize(
    "text",
    [
        f"You could send {ORDER}",
        f"{ORDER} and so on",
        written("other"),
        ORDER[:-1],
        '{"name": "get_order"}',
        "[" * 9999,
    ],
)
def test_anything_else_is_not(text):
    assert calls_in(text, {"get_order"}) == ()


@pytest.mark.parametrize(("form", "goes_back"), [("<tool_call>\n{}\n</tool_call>", True), ("{}", False)])
async def test_a_call_goes_back_as_text_only_to_a_server_that_has_no_parser(rig, sim, form, goes_back):
    await run(rig, STATUS, form.format(ORDER), "Cancelled.")
    sent = sim.requests[1].body["messages"][2]
    assert sent["content"] == (form.format(ORDER) if goes_back else None) and len(sent["tool_calls"]) == 1


async def test_a_paid_models_text_is_never_run(rig, sim):
    sim.respond = script(f"<tool_call>{REFUND}</tool_call>", "I could not.")
    await rig.start(tools=TOOLS).run("Refund order 5.")
    assert rig.effects == []


async def test_a_handful_of_tools_are_all_in_view_and_no_way_out_is_offered(rig, sim):
    await run(rig, STATUS, ORDER, "Cancelled.")
    first = sim.requests[0]
    assert {"get_order", "get_customer", "refund_order", "Read"} <= {
        *first.tools
    } and "ToolSearch" not in first.tools
    assert "CANNOT" not in first.system and first.user_texts[0].endswith(STATUS)


@pytest.mark.parametrize(
    "draft",
    [
        "CANNOT: the tools do not include orders.",
        "I need to call `get_order` for that.",
        f"Here is how:\n```json\n{REFUND}\n```",
        "<tool_call>get_order(5)",
        "Order 5 came to $19.99.",
        made("get_order", order="five"),
    ],
)
async def test_a_poor_first_try_is_replaced_by_a_constrained_one_within_the_step(rig, sim, draft):
    task = await run(rig, STATUS, draft, ORDER, "Cancelled.")
    assert (task.status, task.answer, task.steps, rig.effects) == ("done", "Cancelled.", 2, [])
    assert "get_order" in choices(sim.requests[1]) and sim.requests[2].extends(sim.requests[0])


async def test_a_server_that_refuses_a_constraint_is_asked_without_it(rig, sim):
    task = await run(rig, STATUS, "CANNOT: no.", Status(400), made("get_order", order_id=5), "Cancelled.")
    assert task.answer == "Cancelled." and "response_format" not in sim.requests[2].body


async def test_a_model_that_insists_on_giving_up_is_believed(rig):
    assert (await run(rig, "Fax my aunt.", "CANNOT: I have no fax.")).status == "needs_human"


@pytest.mark.parametrize(
    "garbled",
    [
        'Sure! {"name": "get_order", "arguments": {"order_id": ',
        "get_order(order_id=5)",
        "<tools>\n{'type': 'function', 'function': {'name': 'get_order', 'description': 'Look",
        '<fn>get_order</fn>\n{"order_id": 5}',
        '<get_order>{"order_id": 5}</get_order>',
        'Action: get_order\n```json\n{"order_id": 5}\n```',
    ],
)
async def test_a_garbled_call_is_never_an_answer(rig, garbled):
    assert (await run(rig, STATUS, garbled)).status == "stopped"


@pytest.mark.parametrize(
    "prompt", ["What is the capital of Peru?", "What is 17 times 23?", "Write a poem on order 5."]
)
async def test_a_question_that_needs_no_tool_takes_one_request(rig, sim, prompt):
    assert (await run(rig, prompt, "Lima, or 391.")).status == "done" and len(sim.requests) == 1


async def test_a_look_up_of_two_steps_is_seen_through(rig, sim):
    task = await run(
        rig,
        "Which city is the customer of order 5 in?",
        *(made("get_customer", customer_id=5), "There is no such customer.", ORDER, "New York."),
        *(written("get_customer", customer_id=4), "Bergen."),
    )
    assert (task.status, task.answer) == ("done", "Bergen.")
    assert (choices(sim.requests[2]), choices(sim.requests[4])) == ({"get_order"}, {"get_customer"})


async def test_what_a_tool_did_not_find_can_be_the_answer(rig, sim):
    task = await run(
        rig, "Which city is customer 9 in?", made("get_customer", customer_id=9), "There is no customer 9."
    )
    assert (task.status, len(sim.requests)) == ("done", 2)


@pytest.mark.parametrize(
    ("order", "rest", "effects"),
    [
        (5, [verdict("met"), "Refunded."], ["refund 5"]),
        (6, [verdict("not met"), answer("It was not cancelled.")], []),
    ],
)
async def test_a_conditional_write_waits_for_its_condition(rig, sim, order, rest, effects):
    refund = made("refund_order", order_id=order)
    task = await run(
        rig,
        f"If order {order} was cancelled, refund it.",
        refund,
        written("get_order", order_id=order),
        refund,
        *rest,
    )
    assert (task.status, rig.effects) == ("done", effects) and "refund_order" not in choices(sim.requests[1])


async def test_a_write_beside_the_read_that_decides_it_is_held_back(rig):
    both = Say(calls=[Call("get_order", {"order_id": 6}), Call("refund_order", {"order_id": 6})])
    await run(rig, "If order 6 was cancelled, refund it.", both, "It was not cancelled.")
    assert rig.effects == []


async def test_a_models_verdict_alone_never_brings_on_a_write(rig, sim):
    replies = (
        made("get_order", order_id=6),
        "It has shipped.",
        verdict("met"),
        written("refund_order", order_id=6),
    )
    task = await run(rig, "If order 6 was cancelled, refund it.", *replies)
    assert (task.answer, rig.effects) == ("It has shipped.", [])


async def test_a_write_that_is_only_announced_is_made(rig):
    replies = ORDER, "It was cancelled. Refunding it now.", verdict("met"), REFUND, "Refunded."
    assert (await run(rig, "If order 5 was cancelled, refund it.", *replies)).status == "done"
    assert rig.effects == ["refund 5"]


async def test_a_write_is_not_repeated(rig):
    task = await run(rig, "Refund order 5.", REFUND, REFUND, answer("Order 5 is refunded."))
    assert (task.answer, rig.effects) == ("Order 5 is refunded.", ["refund 5"])


async def test_a_question_changes_nothing(rig):
    task = await run(rig, STATUS, ORDER, REFUND, answer("Cancelled."))
    assert (task.answer, rig.effects) == ("Cancelled.", [])


async def test_a_file_is_read_and_edited_and_not_overwritten(rig, tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "app.ini").write_text("port = 80\ntheme = light\n")
    overwrite = made("Write", file_path="app.ini", content="theme = dark")
    edit = written("Edit", file_path="app.ini", old_string="light", new_string="dark")
    replies = overwrite, written("Read", file_path="app.ini"), overwrite, edit, "Done."
    await run(rig, "In app.ini, change the theme to dark.", *replies, workspace=str(folder))
    assert (folder / "app.ini").read_text() == "port = 80\ntheme = dark\n"


@pytest.mark.parametrize("miss", [made("Grep", pattern="app.ini"), made("Read", file_path="myapp.ini")])
async def test_a_file_that_was_only_named_is_not_overwritten(rig, sim, tmp_path, miss):
    (folder := tmp_path / "work").mkdir()
    (folder / "app.ini").write_text("port = 80\n")
    (folder / "myapp.ini").write_text("Copied from app.ini\n")
    overwrite = made("Write", file_path="app.ini", content="theme = dark")
    replies = miss, overwrite, written("Read", file_path="app.ini"), "It has a port already."
    await run(rig, "Write the dark theme to app.ini.", *replies, workspace=str(folder))
    assert choices(sim.requests[2]) == {"Read"}
    assert (folder / "app.ini").read_text() == "port = 80\n"


async def test_the_text_to_replace_is_read_and_not_guessed(rig, sim, tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "app.ini").write_text("port = 8080\nworkers = 80\n")
    guess = made("Edit", file_path="app.ini", old_string="= 80\n", new_string="= 90\n")
    right = made("Edit", file_path="app.ini", old_string="8080", new_string="90")
    replies = guess, written("Read", file_path="app.ini"), right, "Done."
    await run(rig, "In app.ini, change the port to 90.", *replies, workspace=str(folder))
    assert (folder / "app.ini").read_text() == "port = 90\nworkers = 80\n"
    assert choices(sim.requests[1]) == {"Read"}


@pytest.mark.parametrize(
    ("request_", "miss"),
    [
        ("Which port is set in app.ini?", made("Grep", pattern="the port in app.ini")),
        ("In app.ini, change 81 to 90.", made("Edit", file_path="app.ini", old_string="81", new_string="90")),
    ],
)
async def test_a_call_that_only_names_a_file_has_not_read_it(rig, tmp_path, request_, miss):
    (folder := tmp_path / "work").mkdir()
    (folder / "app.ini").write_text("port = 80\n")
    found = "I could not find that. The port is 80."
    replies = miss, "Nothing was found.", written("Read", file_path="app.ini"), found
    task = await run(rig, request_, *replies, workspace=str(folder))
    assert (task.answer, task.steps) == (found, 3)


async def test_a_file_is_not_written_before_its_text_is_looked_up(rig, sim, tmp_path):
    (folder := tmp_path / "work").mkdir()
    guess, right = (made("Write", file_path="city.txt", content=text) for text in ("4", "Bergen"))
    replies = (guess, written("get_customer", customer_id=4), right, "Saved.")
    task = await run(rig, "Save the city of customer 4 in city.txt.", *replies, workspace=str(folder))
    assert (task.status, task.steps, (folder / "city.txt").read_text()) == ("done", 3, "Bergen")
    assert choices(sim.requests[1]) == {"get_customer"}


async def test_a_file_is_not_written_before_its_source_is_read(rig, sim, tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "fees.md").write_text("12%")
    guess, right = (made("Write", file_path="fee.txt", content=text) for text in ("fee", "12%"))
    replies = (guess, written("Read", file_path="fees.md"), right, "Saved.")
    task = await run(rig, "Save the fee from fees.md in fee.txt.", *replies, workspace=str(folder))
    assert (task.status, task.steps, (folder / "fee.txt").read_text()) == ("done", 3, "12%")


async def test_text_that_the_request_gives_is_written_at_once(rig, sim, tmp_path):
    (folder := tmp_path / "work").mkdir()
    write = made("Write", file_path="note.txt", content="Ring customer 4 about the order")
    await run(
        rig, 'Write "Ring customer 4 about the order" to note.txt.', write, "Saved.", workspace=str(folder)
    )
    assert (folder / "note.txt").exists() and len(sim.requests) == 2


async def test_a_look_up_that_had_to_be_invented_is_not_made(rig, sim):
    replies = (made("get_customer", customer_id=4), "Bergen.", written("get_order", order_id=98765))
    task = await run(rig, "In order to post it, I need the city of customer 4.", *replies)
    assert choices(sim.requests[2]) == {"get_order"}
    assert (task.status, task.answer, task.steps) == ("done", "Bergen.", 2)


async def test_a_result_that_is_quoted_under_its_tools_name_is_an_answer(rig):
    quoted = 'get_order: {"customer_id": 4, "status": "cancelled"}'
    assert (await run(rig, STATUS, ORDER, quoted)).answer == quoted


async def test_giving_up_over_a_made_up_file_is_not_having_tried(rig, sim):
    replies = (
        made("Read", file_path="sales.txt"),
        "I cannot tell, as there is no file.",
        ORDER,
        "Cancelled.",
    )
    await run(rig, "What became of purchase 5?", *replies)
    assert choices(sim.requests[2]) == {"get_order", "get_customer", None}
    assert "cancelled" in sim.requests[3].tool_results[-1]
