"""HTML as readable text. Runs in a process of its own, since a page can be made to hang or crash a parser."""

import html_to_markdown as markdown

from tuppence.tools.child import answer

MAX_DEPTH = 512
"""The nesting depth that browsers allow."""


def readable(html: str, url: str) -> str:
    options = markdown.ConversionOptions(
        base_url=url,
        extract_metadata=False,
        compact_tables=True,
        skip_images=True,
        exclude_selectors=["svg"],
        max_depth=MAX_DEPTH,
        # Some sites put the whole page in a form.
        preprocessing=markdown.PreprocessingOptions(remove_forms=False),
    )
    return (markdown.convert(html, options).content or "").strip()


if __name__ == "__main__":
    answer(lambda job, *_: readable(job["html"], job["url"]))
