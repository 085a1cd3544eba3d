"""Taking keys and personal details out of text that may be passed on. It finds them by their shape."""

import re

_KEY_WORD = (
    r"(?:api[_-]?key|access[_-]?key|private[_-]?key|secret|token|passw(?:or)?d|pwd|authorization|cookie|密码)"
)
_SHAPES = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}KEY-----|\Z)", "[key]"),
        (r"(?<=://)[^\s/@:]{0,200}:[^\s/@]{1,200}@", "[key]@"),
        (r"(?i)\b(bearer |basic (?=\S*[\d=]))[\w.~+/=-]{8,}", r"\1[key]"),
        (
            rf"""(?i)({_KEY_WORD}(?:_key)?\\*["']?(?: ?(?:[:=]|：) ?| is ))(?:\\*"[^"\n]*|'[^'\n]*|[^\s,&]+)""",
            r"\1[key]",
        ),
        (
            r"(?:\b|(?<=\\n))(?:[sprx]k|gsk|xai|gh[pousr]|github_pat|glpat|xox[a-z]|hf|whsec)[-_][\w-]{12,}",
            "[key]",
        ),
        (r"AKIA[A-Z0-9]{16}|AIza[\w-]{30,}|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*", "[key]"),
        (r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)[A-Za-z0-9]{32,}", "[key]"),
        (r"(?u:(?<![\w.+-])[\w.+-]++(?:@|%40)[\w-]++(?:\.[\w-]+)+)", "[email]"),
        (r"(?<![\d+])(?:\d{13,19}|\d{4}([ -])\d{4,6}\1\d{4,5}(?:\1\d{1,7})?)(?!\d)", "[card]"),
        (r"\+\d(?:[ .()-]{0,2}\d){6,14}", "[phone]"),
        (
            r"(?<!\d)(?:\(\d{2,5}\) ?\d{3,4}[ .-]?\d{3,4}|\d{2,5}([ .-])\d{3,4}\1\d{3,4}|0\d{2,4}[ -]\d{6,8})(?!\d)",
            "[phone]",
        ),
        (r"(?<!\d)(?:0\d(?:[ .]\d\d){4}|(?<!\d\.)\d{10,12}|\d{3}-\d{4})(?!\d)", "[phone]"),
    )
]


def redact_private(text: str) -> str:
    for shape, replacement in _SHAPES:
        text = shape.sub(replacement, text)
    return text
