"""Markdown as a tree of known elements. The page builds them one by one, so no text is ever read as HTML."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from tuppence.console.views import Element

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_CHARS = 100_000
"""Longer text is shown as it is."""
MAX_DEPTH = 24
LINK_STARTS = ("https://", "http://", "mailto:")
_TAGS = {"h1": "h3", "h2": "h3", "h3": "h4", "h4": "h5", "h5": "h6"}
"""An answer's headings rank below the page's own."""


@lru_cache(maxsize=4)  # An open page asks again and again.
def render(text: str) -> list[Element | str]:
    if len(text) > MAX_CHARS:
        return [Element(tag="pre", children=[text])]
    # Every open element, and in the place of one that is left out, its parent again.
    opened = [Element(tag="div")]
    for block in _parser().parse(text):
        for token in (block.children or ()) if block.type == "inline" else (block,):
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


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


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
