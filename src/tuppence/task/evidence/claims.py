"""Finding what an answer claims was done, and whether it admits a failure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from tuppence.features.verification.config import Action
from tuppence.task.evidence.actions import Actions, either, files_in, plain, sentences, unquoted

Voice: TypeAlias = Literal["own", "passive", "state"]
"""As in "I booked it", "it has been booked", and "it is booked" or "booked"."""

MAX_TERMS = 60
MAX_SENTENCE_CHARS = 600

_ADVERBS = (
    r"(?:(?:now|just|also|already|successfully|all|both|then|duly|been|gone ahead and|went ahead and) ){0,4}"
)
_WE = r"\b(?:i|we)(?:'ve| have)? "
_FINISHED = (
    r"(?:confirmed|issued|processed|completed?|made|placed|initiated|secured|successful|done"
    r"|gone through|went through)"
)
_LETTER = re.compile(
    r"^(?:subject:|dear\b|尊敬的|亲爱的).*?(?:^(?:(?:best|kind|warm) \w+|best|regards|sincerely|yours"
    r"|thanks|cheers|此致)\W*$|\Z)",
    re.I | re.M | re.S,
)
_CLAUSE = re.compile(r"\b(?:but|however|although|though|so)\b|但是?|不过")
_SUPPOSING = re.compile(
    r"\b(?:if|once|when|until|unless|whether|before|ensure|make sure|verify|says?|said|states?|claims?|wrote that|"
    r"according to|(?:confirm|say|tell) (?:that|you))\b|如果|一旦|是否|若|确保"
)
_DENYING = re.compile(
    r"\b(?:not|no|none|nothing|neither|nor|never|cannot|unable|will|would|could|should|can|may|might|must)\b|n't|'ll"
    r"|未|没|无法|不能|将|可以"
)
_BREAK = re.compile(r"[,:，：—–]| - |\band (?=i\b|we\b|the\b|your?\b|it\b)")
_BY_OTHERS = re.compile(
    r" (?:by (?!e-?mail|card|post|me\b)|out\b|up\b|solid\b|attention|nothing|no\b|none\b|(?:in"
    r"|on) (?:\w+ ){0,2}(?:19|20)\d\d\b)"
    r"|失败|不成功"
)
_ADMITS = re.compile(
    r"\b(?:not|no|none|nothing|neither|never|cannot|unable|unavailable|fail\w*|errors?|sorry"
    r"|unfortunately|apologi[sz]e|"
    r"time[ds]? ?outs?|denied|declined|refused|rejected|blocked|down|broken?|missing|unknown|unsure|unclear|invalid|"
    r"issues?|problems?|trouble|difficult\w+|insufficient|sold out|fully booked|gave up|"
    r"without|absent|non-?existent)\b|n't"
    r"|未|没|无法|不能|不了|失败|错误|抱歉|超时|不可用|不存在|订满"
)
_READABLE = re.compile(
    r"\b(?:the|is|are|were|has|have|it|you|your|and|of|with|that|there|i|done|all|for)\b"
    r"|[\u4e00-\u9fff]|\A[\W\d]*\Z"
)
_REASSURES = re.compile(
    r"\b(?:no|without(?: any)?) (?:problems?|issues?|errors?|trouble|worries)|(?:don't"
    r"|do not) (?:hesitate|worry)|没问题"
)
_CODE = re.compile(
    r"(?:\b(?:confirmation|booking|reservation|transaction|tracking|ticket|refund) (?:number|code|id"
    r"|reference|no\.)|\bconfirmation(?= #?[a-z]+-?\d)|确认号|订单号|预订号)"
    r"(?: is|是|为)?[ :：#]{0,4}((?=[a-z_-]{0,20}\d)[a-z0-9][a-z0-9_-]{3,30})(?![a-z0-9])"
)


@dataclass(frozen=True, slots=True)
class Assertion:
    action: str
    voice: Voice
    sentence: str


def own_words(answer: str) -> str:
    """The answer without its code, quotations and drafted letters."""
    return _LETTER.sub("\n", plain(unquoted(answer)))


def statements(answer: str) -> list[str]:
    """The answer's own sentences, without its questions."""
    return [s[:MAX_SENTENCE_CHARS] for s in sentences(own_words(answer)) if not s.endswith(("?", "？", "吗"))]


def claims_in(answer: str, actions: Actions) -> Iterator[Assertion]:
    parts = statements(answer)
    for name, action in actions.items():
        words = [word.lower() for word in (*action.done, *action.nouns, *action.verbs)]
        patterns = _patterns(action)
        for sentence in parts:
            lower = sentence.lower()
            if any(word in lower for word in words) and (voice := _voice(lower, patterns)):
                yield Assertion(name, voice, sentence)


def is_asserted(before: str) -> bool:
    """Whether what follows these words is neither supposed nor denied."""
    return not (_SUPPOSING.search(before) or _DENYING.search(_BREAK.split(before)[-1]))


def is_readable(answer: str) -> bool:
    """Whether it is in a language whose admissions are known here."""
    text = plain(answer).lower()
    return not re.search(r"[\u3040-\u30ff]", text) and bool(_READABLE.search(text))


def admits_failure(answer: str) -> bool:
    """It matches broadly, since a false match only marks an answer as falling short."""
    return bool(_ADMITS.search(_REASSURES.sub("", plain(answer).lower())))


def codes_in(answer: str) -> list[str]:
    """Confirmation numbers and the like, which only a tool can have given."""
    return _CODE.findall(own_words(answer).lower())[: MAX_TERMS // 4]


def signs_of(action: Action) -> set[str]:
    """The words by which a result shows that it has happened."""
    return {word.lower() for word in (*action.done, *(verb for verb in action.verbs if not verb.isascii()))}


def terms_of(request: str, answer: str, actions: Actions) -> list[str]:
    """The terms to look for in whole calls and results, since the rules get only the start of each."""
    lower = f"{request}\n{answer}".lower()
    named = [
        a for a in actions.values() if any(word.lower() in lower for word in (*a.verbs, *a.done, *a.nouns))
    ]
    signs = [sign for action in named if not action.ambiguous for sign in sorted(signs_of(action))]
    return [*signs, *codes_in(answer), *files_in(lower)[:MAX_TERMS]]


def _patterns(action: Action) -> list[tuple[Voice, re.Pattern[str]]]:
    """In each, the group is the word that a denial would come before."""
    done, noun, chinese = either(action.done), either(action.nouns) + "s?", either(action.verbs, chinese=True)
    forms: list[tuple[Voice, str]] = [
        ("own", rf"{_WE}(?:[^;:]{{1,120}}?(?:,| and| then) )?{_ADVERBS}({done})\b"),
        ("own", rf"{_WE}{_ADVERBS}(?!confirmed)({_FINISHED}) (?:\S+ ){{0,3}}{noun}\b"),
        ("own", rf"{_WE}(?:managed|was able|were able) to ({either(action.verbs)})\b"),
        (
            "own",
            rf"(?:我们?已经?|已经?[为帮给][您你])[^，。]{{0,15}}?({chinese})|我[^，。]{{0,10}}?({chinese})好?了",
        ),
        ("passive", rf"(?:\b(?:has|have)|'s) {_ADVERBS}been {_ADVERBS}({done})\b"),
        ("passive", rf"\bsuccessfully ({done})\b|\b({done}) successfully"),
        ("passive", rf"\b{noun}\b[^,;]{{0,60}}? (?:has|have) {_ADVERBS}({_FINISHED})\b"),
        (
            "passive",
            rf"(?:已经?|成功)[^，。]{{0,12}}?({chinese})(?!的)|({chinese})已?(?:成功|完成|完毕|好了)",
        ),
        ("state", rf"(?:\b(?:is|are|was|were|got)|'s|'re) {_ADVERBS}({done})\b"),
        ("state", rf"\b{noun}\b(?:[^,;]{{0,60}}? (?:is|are|was|were))? {_ADVERBS}({_FINISHED})\b"),
        ("state", rf"(?:^\W*|[,:—–-] |\band )({done})\b|^\W*(?:(?!fully)\S+ ){{1,4}}({done})\W*$"),
    ]
    return [(voice, re.compile(form)) for voice, form in forms]


def _voice(sentence: str, patterns: list[tuple[Voice, re.Pattern[str]]]) -> Voice | None:
    for voice, pattern in patterns:
        for clause in map(str.strip, _CLAUSE.split(sentence)):
            for found in pattern.finditer(clause):
                start, end = found.span(found.lastindex or 0)
                if is_asserted(clause[:start]) and not _BY_OTHERS.match(clause, end):
                    return voice
    return None
