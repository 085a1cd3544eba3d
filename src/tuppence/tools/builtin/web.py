"""The WebFetch tool: downloads a page and returns it as text."""

from tuppence.core.messages import Json
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits
from tuppence.tools.builtin.config import WebConfig
from tuppence.tools.builtin.definition import STRING, builtin
from tuppence.tools.child import request_for
from tuppence.tools.process import content_of, run_module, supervise

CONVERT_S = 15
MARGIN_S = 5
DESCRIPTION = (
    "Fetch one public web page or text file by its URL. Returns its readable text as Markdown, with its links. "
    "Do not use it to search the web, or for pages that need a login or JavaScript, or for PDFs and images."
)


def web_fetch_tool(config: WebConfig) -> Tool:
    async def run(arguments: Json, context: ToolContext) -> str:
        from tuppence.tools.builtin.web_download import download

        page = await download(arguments["url"], config)
        text = await _readable(page.text, page.url, context, config) if page.is_html else page.text
        lines = [
            *([f"[Redirected to {page.url}]"] if page.redirected else []),
            text.strip() or "[The page has no readable text. It may need JavaScript.]",
            *([f"[Only the first {config.max_bytes:,} bytes were read.]"] if page.cut else []),
        ]
        return "\n".join(lines)

    return builtin(
        "WebFetch",
        DESCRIPTION,
        run,
        effect="read",
        timeout_s=config.timeout_s + CONVERT_S + MARGIN_S,
        required={"url": STRING | {"description": "An http or https address"}},
        unlisted={"prompt": STRING},
    )


async def _readable(html: str, url: str, context: ToolContext, config: WebConfig) -> str:
    request = request_for({"html": html, "url": url}, context, ToolLimits(max_stored_chars=config.max_bytes))
    outcome, _ = await supervise(
        "WebFetch",
        lambda stop: run_module("tuppence.tools.builtin.web_page", request, stop, timeout_s=CONVERT_S),
    )
    if outcome is None:
        raise ToolError("The page could not be turned into text.")
    return content_of(outcome)
