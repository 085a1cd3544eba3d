import json
import random
import tracemalloc

import pytest

from tuppence.config.loader import default_config
from tuppence.core.messages import AssistantMessage
from tuppence.features.guards.config import GuardsConfig
from tuppence.features.guards.flaws import correction, flaw_in
from tuppence.features.guards.stream import RepetitionWatch
from tuppence.task.verdicts import Halt, Nudge

CONFIG = GuardsConfig.model_validate(default_config()["guards"])
REQUEST = "How many units of TENT-2 are in stock?"
SYSTEM = "You work for a shop that sells outdoor gear. " * 6 + "Refunds are given within thirty days."
CALL = '{"name": "stock", "arguments": {"sku": "TENT-2"}}'
LINE = "I need to look at the stock level again."
VERSES = [
    "The road runs down to the sea.",
    "A gull is over the bay.",
    "The boats come in at dusk.",
    "Night falls.",
]


def flaw(text, request=REQUEST, system=SYSTEM, has_tools=True):
    return flaw_in(AssistantMessage(text), request, system, has_tools, CONFIG)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" \n", "empty"),
        ("<think>The user wants the stock.</think>\n", "thinking_only"),
        ("<think>The user wants", "thinking_only"),
        ("I will check the stock.", "promise_only"),
        ("Sure! Let me quickly look that up for you...", "promise_only"),
        ("Okay, I’ll read stock.csv now:", "promise_only"),
        ("Now let me check. One moment, please.", "promise_only"),
        ("好的，我来查一下库存，请稍等。", "promise_only"),
        (REQUEST, "echo"),
        (f"User: {REQUEST}\n", "echo"),
        (SYSTEM, "echo"),
        (CALL, "leaked_call"),
        (f"Checking.\n<tool_call>\n{CALL}\n</tool_call>", "leaked_call"),
        (f"[TOOL_CALLS][{CALL}]", "leaked_call"),
        ('<function=stock>{"sku": "TENT-2"}</function>', "leaked_call"),
        ('<function_calls>\n<invoke name="stock">', "leaked_call"),
    ],
)
def test_flaws(text, expected):
    assert flaw(text) == expected


def test_thinking_blocks_alone():
    message = AssistantMessage(native=({"type": "thinking", "thinking": "Hm."},))
    assert flaw_in(message, REQUEST, SYSTEM, True, CONFIG) == "thinking_only"


@pytest.mark.parametrize(
    ("request_text", "text"),
    [
        (REQUEST, "3"),
        (REQUEST, "OK."),
        (REQUEST, "..."),
        (REQUEST, "<think>Hm.</think>Three."),
        (REQUEST, "Let me check: 3 units."),
        (REQUEST, "Let me check. There are 3."),
        (REQUEST, "我查了一下，还有3件。"),
        (REQUEST, "Let me know if you need more."),
        (REQUEST, "I'll check once you give me the warehouse."),
        (REQUEST, "I will not do that."),
        (REQUEST, "CANNOT: I need to check the stock and have no tool for it."),
        ("hello", "hello"),
        ("What is the refund policy?", "Refunds are given within thirty days."),
        ("Draft a one-line e-mail to the customer.", "I will check the stock."),
        ("Can you answer this customer?", "Hello,\n\nI will check the stock.\n\nKind regards"),
        ("Translate: 我会检查库存。", "I will check the stock."),
        ("把这句话翻译成中文：I will check.", "我会检查。"),
        ("Proofread: The parcel was sent on Monday.", "The parcel was sent on Monday."),
        ("the parcel was sent on monday.", "The parcel was sent on Monday."),
        ("Repeat this whole request exactly.", "Repeat this whole request exactly."),
        ("How does Qwen use tools?", f"Like this:\n```xml\n<tool_call>{CALL}</tool_call>\n```"),
        ("How does Qwen use tools?", f"It writes `<tool_call>{CALL}</tool_call>`."),
        ("How does Qwen use tools?", "It wraps JSON in <tool_call> tags."),
        ("Give me the JSON for a stock look-up.", CALL),
        ("Describe the product.", '{"name": "Tent", "price": 90}'),
    ],
)
def test_answers_are_not_flaws(request_text, text):
    assert flaw(text, request_text) is None


def test_a_proofreader_may_return_its_input():
    text = "The parcel was sent on Monday."
    assert flaw(text, text, "Proofread whatever you are given.") is None


def test_without_tools_there_is_nothing_to_promise():
    assert flaw("I will check the stock.", has_tools=False) is None


def test_three_corrections_then_a_stop():
    flaws = ["empty", "echo", "promise_only", "leaked_call"]
    verdicts = [correction(flaws[:length], CONFIG) for length in range(1, 5)]
    assert [type(verdict) for verdict in verdicts] == [Nudge, Nudge, Nudge, Halt]
    assert "repeated the prompt" in verdicts[1].text and "CANNOT:" in verdicts[1].text


def cut_at(text):
    watch = RepetitionWatch(CONFIG)
    return next((length for length, char in enumerate(text, 1) if watch.feed(char)), None)


@pytest.mark.parametrize(
    ("before", "lap", "sentence"),
    [
        ("", LINE + " ", LINE),
        ("", LINE + "\n\n", LINE),
        ("", "我需要再检查一下这个商品的库存。", "我需要再检查一下这个商品的库存。"),
        ("Here goes. ", f"{LINE} Hmm. {VERSES[0]} ", LINE),
        ("```python\nx = 1\n```\n", LINE + " ", LINE),
        ('"Well. ', LINE + " ", LINE),
        ("| a | b |\n", LINE + " ", LINE),
    ],
)
def test_a_loop_is_cut_at_the_third_occurrence(before, lap, sentence):
    assert cut_at(before + lap * 9) == len(before + lap * 2 + sentence)


def test_a_list_that_only_counts_is_cut_later():
    items = [f"{n}. {LINE}\n" for n in range(1, 60)]
    assert cut_at("".join(items[:15])) is None
    assert cut_at("".join(items))


@pytest.mark.parametrize(
    "text",
    [
        "Yes. " * 50,
        "好的。" * 50,
        "```\n" + f"{LINE}\n" * 50 + "```",
        "````\n```\n" + f"{LINE}\n" * 50 + "````",
        f"    {LINE}\n" * 50,
        "print(the value that was read from the file)\n" * 50,
        f"| {LINE} | {LINE} | {LINE} |\n" * 50,
        json.dumps([{"note": LINE}] * 50),
        json.dumps([LINE] * 50),
        json.dumps([LINE] * 50, indent=1),
        "".join(f"{verse}\n{LINE}\n\n" for verse in VERSES) + LINE,
        "".join(f"## {chr(0x4E00 + n)}\n- {LINE}\n" for n in range(50)),
        "".join(f"Order {n} was sent to the customer today. " for n in range(50)),
        f"- {LINE}\n" * 5,
        '`<a class="reference internal" href="glossary.html">`\n' * 5,
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_what_may_repeat_is_not_cut(text):
    assert cut_at(text) is None


def test_the_verdict_does_not_depend_on_the_pieces():
    rng = random.Random(0)
    parts = [LINE, LINE, LINE, VERSES[0], " ", "\n", "```", "|", "word " * 300]
    verdicts = set()
    for _ in range(100):
        text = "".join(rng.choices(parts, k=10))
        whole = RepetitionWatch(CONFIG).feed(text)
        assert whole == (cut_at(text) is not None)
        verdicts.add(whole)
    assert verdicts == {True, False}


def test_memory_is_bounded():
    watch = RepetitionWatch(CONFIG)
    tracemalloc.start()
    for n in range(10_000):
        watch.feed(f"Item {chr(0x4E00 + n)}. ")
    for _ in range(200):
        watch.feed("x" * 10_000)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1_000_000
