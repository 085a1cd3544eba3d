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
_NAMED_SECRET = re.compile(
    r"(?i)(?:passw(?:or)?[dt]|passphrase|passcode|contraseña|mot de passe|\bsenha|пароль|密码|パスワード)"
    r"(?: (?:for|to|of|de|du|für|do|от|для) [^.:=]{1,40}?)?"
    r"(?:\s?[:=：是は]| (?:is|es|est|ist|é|è|—) (?!(?:in|on|at|kept|stored|written|changed|the|not)\b))\s?\S"
    r"|\b(?:(?:api|access|private|secret)[ _-]?key|secret|token|bearer)\b.{0,40}?(?=[\w+/=-]*\d)[\w+/=-]{12}"
    r"|\b(?:pin|cvv|cvc)(?: code| number)?(?::| is|) \d{3,6}\b"
)
_CARD = re.compile(r"(?<![\dA-Z])(?<![\dA-Z][ -])[3-6](?:[ -]?\d){14,15}(?![ -]?\d)")


def looks_secret(text: str) -> bool:
    """Whether a sentence seems to give a key, a password or a card's number. Addresses and phones are not secret."""
    keys = (shape for shape, replacement in _SHAPES if replacement.startswith("[key]"))
    cards = (re.sub(r"\D", "", found) for found in _CARD.findall(text))
    return any(shape.search(text) for shape in (*keys, _NAMED_SECRET)) or any(map(_passes_luhn, cards))


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + at % 2) for at, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(each, 10)) for each in doubled) % 10 == 0


def redact_private(text: str) -> str:
    for shape, replacement in _SHAPES:
        text = shape.sub(replacement, text)
    return text
