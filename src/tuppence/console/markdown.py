"""Markdown as a tree of known elements. The page builds them one by one, so no text is ever read as HTML."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tuppence.console.views import Element

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

MAX_CHARS = 100_000
MAX_TOKENS = 30_000
"""Text that is longer, or would make more pieces, is shown as it is."""
MAX_DEPTH = 24
LINK_STARTS = ("https://", "http://", "mailto:")
_TAGS = {"h1": "h3", "h2": "h3", "h3": "h4", "h4": "h5", "h5": "h6"}
"""An answer's headings rank below the page's own."""


class _TooLarge(Exception):
    pass


@lru_cache(maxsize=4)  # An open page asks again and again.
def render(text: str) -> list[Element | str]:
    try:
        tokens = _tokens(text)
    except _TooLarge:
        return [Element(tag="pre", children=[text])]
    # Every open element, and in the place of one that is left out, its parent again.
    opened = [Element(tag="div")]
    for token in tokens:
        if token.nesting < 0:
            opened.pop()
        elif token.nesting == 0:
            opened[-1].children.append(_leaf(token))
        elif token.hidden or len(opened) > MAX_DEPTH:
            opened.append(opened[-1])
        else:
            opened[-1].children.append(element := _container(token))
            opened.append(element)
    return opened[0].children


def _tokens(text: str) -> list["Token"]:
    """A little text can make a great deal: a table's short rows are filled, and a link repeats its address."""
    if len(text) > MAX_CHARS:
        raise _TooLarge
    tokens = [
        token
        for block in _parser().parse(text)
        for token in ((block.children or ()) if block.type == "inline" else (block,))
    ]
    addresses = sum(len(str(token.attrs.get(name, ""))) for token in tokens for name in ("href", "src"))
    if len(tokens) > MAX_TOKENS or addresses > MAX_CHARS:
        raise _TooLarge
    return tokens


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    # As a rule that could end a block, it is also asked before each row of a table.
    parser.block.ruler.before("table", "size", _check_size, {"alt": ["blockquote"]})
    return parser


def _check_size(state: "StateBlock", _start: int, _end: int, _silent: bool) -> bool:
    if len(state.tokens) > MAX_TOKENS:
        raise _TooLarge
    return False


def _container(token: "Token") -> Element:
    if token.tag == "a":
        return _link(str(token.attrs["href"]), [])
    attributes = {"start": str(token.attrs["start"])} if "start" in token.attrs else {}
    if alignment := str(token.attrs.get("style", "")).removeprefix("text-align:"):
        attributes["class"] = alignment
    return Element(tag=_TAGS.get(token.tag, token.tag), attributes=attributes)


def _leaf(token: "Token") -> Element | str:
    match token.type:
        case "fence" | "code_block":
            return Element(tag="pre", children=[token.content.removesuffix("\n")])
        case "code_inline":
            return Element(tag="code", children=[token.content])
        case "softbreak" | "hardbreak":
            return Element(tag="br")
        case "hr":
            return Element(tag="hr")
        case "image":
            return _link(
                str(token.attrs["src"]), [f"[image: {token.content}]" if token.content else "[image]"]
            )
    return token.content


def _link(address: str, children: list[Element | str]) -> Element:
    """Only to an outside address, which its title shows. One into the console could pass for its own button."""
    if not address.lower().startswith(LINK_STARTS):
        return Element(tag="span", children=children)
    attributes = {"href": address, "title": address, "target": "_blank", "rel": "noreferrer"}
    return Element(tag="a", attributes=attributes, children=children)
