"""What the live checks ask. None of it is the operator's data."""

from itertools import cycle, islice, product

from tuppence.core.calls import Prompt
from tuppence.core.messages import ToolSpec, UserMessage

SYSTEM = "You work in a shop. Be brief."
QUESTION = Prompt(SYSTEM, (UserMessage("What is the capital of France? Answer in one word."),))
STOCK = ToolSpec(
    "stock",
    "Look up the units in stock for one SKU.",
    {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]},
)
FOLLOW_UP = UserMessage("Thank you. Now say goodbye.")

_COLOURS = ("red", "blue", "green", "black", "white", "brown", "grey")
_THINGS = ("mug", "hat", "map", "pan", "bag", "cup", "box", "pen", "mat", "pot", "tin")
_SHELVES = ("top", "low", "back", "side", "front")
_WORDS_A_LINE = 8


def long_prompt(tokens: int, has_tool: bool) -> Prompt:
    """One to be cached, whose system prompt has at least so many tokens, since a word is at least one."""
    lines = (
        f"The {colour} {thing} sits on the {shelf} shelf."
        for shelf, thing, colour in cycle(product(_SHELVES, _THINGS, _COLOURS))
    )
    system = " ".join((SYSTEM, *islice(lines, -(-tokens // _WORDS_A_LINE))))
    if not has_tool:
        return Prompt(system, (UserMessage("Say hello to a customer."),), cache=True)
    ask = "Use the stock tool to look up the SKU TENT-2. Then tell me the number of units."
    return Prompt(system, (UserMessage(ask),), (STOCK,), cache=True)


def overlong(limit_tokens: int) -> Prompt:
    """Its answer passes the limit, and yet ends soon after, for a provider that ignores limits."""
    ask = f"Count from 1 to {max(limit_tokens, 30)}, with commas between the numbers. Leave none out."
    return Prompt("Do exactly as you are asked.", (UserMessage(ask),))
