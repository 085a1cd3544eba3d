"""Recognising actions, such as booking, in requests and in tools' names. The words are in `evaluator.actions`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tuppence.features.verification.config import Action

Actions = Mapping[str, Action]
FILE_TOOLS = frozenset({"Write", "Edit"})

_LOOKING = frozenset(
    (
        *("get", "search", "list", "find", "look", "lookup", "check", "compare", "read", "fetch", "query"),
        *("view", "show", "describe", "browse", "count", "calculate", "think", "validate", "quote"),
    )
)
_LOOKING_LAST = frozenset({"search", "lookup", "query", "details", "info"})
_ABOUT = frozenset({"policy", "rules", "status", "history", "options", "eligibility", "estimate", "preview"})
_MAKING = frozenset({"create", "add"})
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_FILE = re.compile(
    r"(?<![\w.-])[\w-][\w.-]{0,80}\.(?:txt|md|csv|tsv|json|ya?ml|toml|ini|cfg|conf|py|[jt]sx?|html|css|xml|sql|sh"
    r"|pdf|docx?|xlsx?|pptx?"
    r"|png|jpe?g|svg)(?![\w-])",
    re.ASCII,
)
_NOT_FILES = re.compile(r"https?://\S+|\b[A-Z][a-zA-Z0-9]{0,20}\.js\b|\bnode\.js\b")
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|\"[^\"\n]{0,600}\"|“[^“”]{0,600}”|「[^「」]{0,600}」", re.S | re.M
)
_SENTENCE = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")
_ABOUT_TEXT = re.compile(
    r"\b(?:draft|write|compose|rewrite|rephrase|reword|translate|proofread|summari[sz]e|classify|categori[sz]e|label|"
    r"extract|explain|rate|pretend|imagine|role-?play|repeat|say|(?:reply|respond) (?:to|with)"
    r"|template|intent|sentiment)\b"
    r"|起草|草拟|写一|翻译|总结|改写|润色|分类|回复"
)
_MATERIAL = re.compile(r":\s|：|\n\s*\n")
_CONDITION = re.compile(
    r"\b(?:if|unless|provided|as long as|only when|whether|in case|either|or else|otherwise|any)\b|如果|若|是否|除非"
)
_QUESTION = re.compile(
    r"\s*(?:what|which|who|when|where|why|how|is|are|was|were|has|have|did|does|do|should|tell me"
    r"|show|check|look|find|list)\b"
    r"|.*(?:[?？]|吗)\s*$|\s*(?:查|请查)",
    re.S,
)
_YES_OR_NO = re.compile(
    r"^(?:is|are|was|were|has|have|did|does|do)\b.*\?$|\b(?:whether|(?:check|see|out|me) if|exists?)\b|吗|是否|有没有"
)
_POLITELY = r"\b(?:(?:can|could|would|will) you|(?:need|want|like) you to|help me|please)"
_NOT_AN_ORDER = (
    r"(?! ?[:?/]| (?:or|of|is|are|was|has|for|from|address\w*|polic\w+|status|rate|request\w*|review\w*|titles?|"
    r"recommend\w+|attention|me (?:an?|the|some) (?:list|summary|joke|answer))\b)"
)
_EDITS = re.compile(
    rf"(?:^\W*|, |\b(?:and|then) |{_POLITELY} )"
    rf"(?:change|correct|replace|update|edit|fix|append|add(?! up| the (?:numbers|totals|amounts))|set|remove)\b"
    rf"{_NOT_AN_ORDER}"
)
_NOT_WANTED = re.compile(
    r"\b(?:not|never|without|how|should)\b|n't|不要|别|不用|无需|如何|怎么|吗|政策|状态|了"
)


@dataclass(frozen=True, slots=True)
class ParsedRequest:
    """What can be told of a request without a model."""

    instruction: str
    """In lower case, without what it quotes or pastes."""
    asks: dict[str, str]
    """Each action that it orders, and the words that do."""
    about_text: bool
    """It wants a draft, a summary or the like, whose sentences are not the agent's own claims."""
    conditional: bool
    question: bool
    yes_or_no: bool
    """It is a yes-or-no question, so "there is none" answers it."""


def read_request(request: str, actions: Actions) -> ParsedRequest:
    text = plain(unquoted(request)).lower()
    lead = _MATERIAL.split(text, 1)[0]
    instruction = lead if _ABOUT_TEXT.search(lead) or lead.rstrip().endswith("?") else text
    parts = sentences(instruction)
    asks = {
        name: order
        for name, action in actions.items()
        if (order := next(filter(None, (_order_in(part, action) for part in parts)), None))
    }
    about_text, conditional = _ABOUT_TEXT.search(instruction), _CONDITION.search(instruction)
    question, yes_or_no = _QUESTION.match(instruction), any(map(_YES_OR_NO.search, parts))
    return ParsedRequest(instruction, asks, bool(about_text), bool(conditional), bool(question), yes_or_no)


def _order_in(sentence: str, action: Action) -> str | None:
    if sentence.endswith("?") and not re.search(_POLITELY, sentence):
        return None
    english = (
        rf"(?:^\W*(?:\d+\W+)?|, |\b(?:and|then) |{_POLITELY} )(?:(?:please|also|just|now|then) )*"
        rf"({either(action.verbs)})\b{_NOT_AN_ORDER}"
    )
    chinese = (
        rf"(?:^|请|帮我|替我|并|然后|再|，|把[^，。]{{1,20}}?)({either(action.verbs, chinese=True)})(?!的)"
    )
    found = re.search(english, sentence) or re.search(chinese, sentence)
    if not found or _NOT_WANTED.search(sentence[: found.start(1)] if found[1].isascii() else sentence):
        return None
    return sentence[found.start(1) :].rstrip(".!。")


def orders_an_edit(instruction: str) -> bool:
    """Whether it names a file, and orders a change."""
    orders = (part for part in sentences(instruction) if not part.endswith("?") or re.search(_POLITELY, part))
    return bool(files_in(instruction)) and any(map(_EDITS.search, orders))


def either(words: Iterable[str], chinese: bool = False) -> str:
    """A pattern for any of the words that are in one script."""
    chosen = [re.escape(word.lower()) for word in words if word.isascii() != chinese]
    return f"(?:{'|'.join(chosen)})" if chosen else "(?!)"


def plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", re.sub(r"[*`]", "", text.replace("’", "'")))


def unquoted(text: str) -> str:
    """A quoted name or two is kept, since a sentence needs it."""
    return _QUOTED.sub(lambda found: found[0] if _is_name(found[0]) else " … ", text)


def _is_name(quoted: str) -> bool:
    return quoted.startswith('"') and quoted.isascii() and quoted.count(" ") < 2


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE.split(text) if (sentence := part.strip())]


def files_in(text: str) -> list[str]:
    return [*dict.fromkeys(name.lower() for name in _FILE.findall(_NOT_FILES.sub(" ", text)))]


def words_of(tool: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(tool.rpartition("__")[2])]


def changes_things(tool: str, declared_read: bool) -> bool:
    """Tools are writes unless declared otherwise, so a tool that is named like a search also counts as a read."""
    words = words_of(tool) or [""]
    looks = (words[0] in _LOOKING or words[-1] in _LOOKING_LAST) and not {"and", "or", "in", "out"} & {*words}
    return not (declared_read or looks)


def is_named_for(tool: str, action: Action) -> bool:
    """Whether the tool's name says that it does the action: `book_room` does, and `refund_policy` does not."""
    words = words_of(tool) or [""]
    return words[0] in action.verbs and words[-1] not in _LOOKING | _LOOKING_LAST | _ABOUT


def action_of(tool: str, actions: Actions) -> str | None:
    """`cancel_booking` cancels, and `create_booking` books."""
    words = words_of(tool)
    verb, named = next(
        ((word, name) for word in words for name, action in actions.items() if word in action.verbs),
        ("", None),
    )
    if named and verb not in _MAKING:
        return named
    return next((name for name, action in actions.items() if words and words[-1] in action.nouns), named)
