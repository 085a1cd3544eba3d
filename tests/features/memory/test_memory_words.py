"""Telling orders, secrets and relevant facts by their words."""

import pytest

from tuppence.core.calls import Prompt, Sampling
from tuppence.core.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from tuppence.core.redaction import looks_secret
from tuppence.features.memory.relevance import ranked
from tuppence.local.embedded import chat, tool_choice
from tuppence.local.embedded.engine import _reply
from tuppence.tools.memory import memory_order, memory_tools

ASKED = {
    "Our courier is Swift Parcels.": "Which couriers do we use?",
    "Unser Zeltlieferant heißt Bergmann.": "Wie lautet die Nummer vom Lieferanten?",
    "Le comptable s'appelle Rémi.": "quel est le numero de remi",
    "Цена доставки — 300 рублей.": "Сколько стоит доставка?",
    "我们的供应商是山岭公司。": "谁是供应商？",
    "倉庫の鍵は田中さんが持っています。": "倉庫はどうやって開ける？",
    "المورد الرئيسي هو شركة النور": "من هو مورد المتجر؟",
    "창고 담당자는 김민수입니다.": "창고에 누가 있나요?",
    "Order 52 is disputed.": "What about 52?",
    "Order 520 is paid.": "Is order 520 fine?",
}


@pytest.mark.parametrize("fact", ASKED)
def test_the_fact_that_a_question_needs_comes_first(fact):
    assert [*ASKED][ranked([*ASKED], ASKED[fact])[0]] == fact


@pytest.mark.parametrize(
    ("request_", "order"),
    [
        ("Please remember that I am vegan.", ("Remember", "I am vegan.")),
        ("remember:  the gate\nis green", ("Remember", "the gate is green")),
        ("Don’t forget that Bo is 9", ("Remember", "Bo is 9")),
        ("Bo is 9. Remember that.", ("Remember", "Bo is 9.")),
        ("Recuerda que abrimos a las 9", ("Remember", "abrimos a las 9")),
        ("Запомни, что склад закрыт", ("Remember", "склад закрыт")),
        ("请记住：周日休息", ("Remember", "周日休息")),
        ("Forget about the gate", ("Forget", "the gate")),
        ("Remember to send the invoice", None),
        ("Remember who our courier is?", None),
        ("Do you remember the gate", None),
        ("Remembering is hard", None),
        ("Forget it", None),
    ],
)
def test_an_order_is_told_from_other_uses_of_the_word(request_, order):
    assert memory_order(request_) == order


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("The wifi password is hunter2", True),
        ("my password for the bank: swordfish", True),
        ("Das Passwort ist Sommer", True),
        ("密码是1234", True),
        ("Stripe is sk_live_" + "a1" * 12, True),
        ("The API key for the shop is Zx81kQ0p2LmN", True),
        ("Connect to postgres://shop:pw@db/main", True),
        ("My card is 4242 4242 4242 4242", True),
        ("My PIN is 4821", True),
        ("The password is in the safe", False),
        ("Our secret is cold water, and my favourite cookie is oatmeal", False),
        ("Write to dana@example.com or ring +44 20 7946 0958", False),
        ("Pay GB29 NWBK 6016 1331 9268 19; the barcode is 5012345678900", False),
    ],
)
def test_secrets_are_told_from_other_details(text, is_secret):
    assert looks_secret(text) == is_secret


def test_the_embedded_model_can_only_pass_an_order_on_as_it_was_given_and_once():
    tools, asked = (memory_tools()[0].spec,), UserMessage("Remember that Bo is 9.")
    offered = tool_choice.offer(tools, chat.turns((asked,)))
    assert offered.must_call and offered.tools[0].parameters["properties"]["fact"]["enum"] == ["Bo is 9."]
    called = AssistantMessage(tool_calls=(ToolCall("1", "Remember", "{}"),))
    assert not tool_choice.offer(tools, chat.turns((asked, called, ToolResult("1", "Remembered.")))).tools
    assert not tool_choice.offer(tools, chat.turns((UserMessage("Try again."),))).tools


def test_the_embedded_model_reads_facts_before_the_request_and_no_markup():
    turns = chat.turns((UserMessage("<memory>\nA heading.\n- Bo is 9.\n</memory>\n\nHow old is Bo?"),))
    assert chat.render("", turns)[0]["content"] == 'My notes:\n"""\nBo is 9.\n"""\n\nHow old is Bo?'


async def test_the_embedded_engine_answers_an_order_with_its_result():
    called = AssistantMessage(tool_calls=(ToolCall("1", "Remember", "{}"),))
    prompt = Prompt("", (UserMessage("Remember that Bo is 9."), called, ToolResult("1", "Remembered.")))
    assert (await _reply(None, prompt, 50, print, Sampling())).message.text == "Remembered."
