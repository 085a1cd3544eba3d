"""`tuppence tools`."""

from collections.abc import Sequence
from dataclasses import asdict
from fnmatch import fnmatchcase
from typing import Annotated

import typer

from tuppence.cli.connection import connect
from tuppence.cli.options import AsJson, Config, list_or_hand_on
from tuppence.cli.output import put, put_json, put_table, say, without_controls
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.messages import ToolSpec
from tuppence.core.text import count, shorten
from tuppence.service.operations import Operation, body_of
from tuppence.toolbox.views import ToolInfo, ToolList, ToolMatches, ToolQuery

app = typer.Typer(name="tools", rich_markup_mode=None)

Profile = Annotated[str | None, typer.Option(metavar="NAME", help="The tools of this profile.")]
SUMMARY_CHARS = 70


@app.callback(invoke_without_command=True)
def tools(
    context: typer.Context, profile: Profile = None, as_json: AsJson = False, config: Config = None
) -> None:
    """List, search and lint the tools that agents have."""
    list_or_hand_on(context, list_tools, profile=profile, as_json=as_json)


@app.command("list")
def list_tools(profile: Profile = None, as_json: AsJson = False, config: Config = None) -> None:
    """List each tool's effect and source. It also shows which are sent in full, and which deferred."""
    listed = _listed(profile)
    if as_json:
        put_json(listed)
    elif listed.tools:
        rows = [
            (tool.name, tool.effect, "resident" if tool.resident else "deferred", _source(tool))
            for tool in listed.tools
        ]
        put_table([("NAME", "EFFECT", "SENT", "SOURCE"), *rows])
    else:
        say("There are no tools.")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY", help="What needs doing, or a tool's name.")],
    limit: Annotated[int, typer.Option(metavar="N", help="How many to show.")] = 10,
    profile: Profile = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Find the tools that fit a request, best first. Agents use the same search."""
    body = body_of(ToolQuery, query=" ".join(query), limit=limit, profile=profile)
    found = connect().send(Operation("POST", "/v1/tools/search", ToolMatches, body))
    _warn(found.problems)
    if as_json:
        put_json(found)
    elif found.tools:
        rows = [
            (tool.name, f"{tool.score:5.2f}", without_controls(shorten(tool.description, SUMMARY_CHARS)))
            for tool in found.tools
        ]
        put_table([("NAME", "SCORE", "DESCRIPTION"), *rows])
    else:
        say("There are no tools.")


@app.command("lint")
def lint_tools(
    patterns: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Names or glob patterns; by default all.")
    ] = None,
    profile: Profile = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check the descriptions of your tools. Exits 1 on a finding.

    Each should say what the tool does, takes and returns, and when not to use it.
    """
    from tuppence.tools.search.lint import lint

    chosen = _matching([tool for tool in _listed(profile).tools if tool.source != "built-in"], patterns or ())
    found = {tool.name: lint(ToolSpec(tool.own_name, tool.description, tool.parameters)) for tool in chosen}
    rows = [{"tool": name, **asdict(finding)} for name, findings in found.items() for finding in findings]
    if as_json:
        put_json({"checked": len(chosen), "findings": rows})
    else:
        for name, findings in found.items():
            lines = [f"  {each.rule:9} {each.problem}\n  {'':9} {each.fix}" for each in findings]
            if lines:
                put(without_controls("\n".join([name, *lines])))
        say(f"{count(len(rows), 'finding')} in {count(len(chosen), 'tool')}.")
    if rows:
        raise typer.Exit(1)


def _matching(known: Sequence[ToolInfo], patterns: Sequence[str]) -> list[ToolInfo]:
    names: set[str] = set()
    for pattern in patterns:
        matched = {t.name for t in known if fnmatchcase(t.name, pattern) or fnmatchcase(t.own_name, pattern)}
        if not matched:
            fix = shorten(suggest(pattern, (tool.name for tool in known)), 300)
            raise InvalidRequest(f"no Python or MCP tool matches {pattern!r}; {fix}")
        names |= matched
    return [tool for tool in known if tool.name in names or not patterns]


def _listed(profile: str | None) -> ToolList:
    listed = connect().send(Operation("GET", "/v1/tools", ToolList, params={"profile": profile}))
    _warn(listed.problems)
    return listed


def _warn(problems: Sequence[str]) -> None:
    for problem in problems:
        say(f"warning: {problem}")


def _source(tool: ToolInfo) -> str:
    return f"mcp: {tool.server}" if tool.server else tool.source
