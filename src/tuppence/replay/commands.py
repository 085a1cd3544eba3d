"""`tuppence replay`."""

from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say, without_controls
from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest
from tuppence.core.money import show_usd
from tuppence.core.text import count, shorten, well_formed

if TYPE_CHECKING:
    from tuppence.replay.report import ReplayReport

MAX_LISTED = 5


def replay(
    runs: Annotated[Path, typer.Argument(metavar="RUNS.jsonl", help="One run a line. It may be gzipped.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A model of the config, for its prices and window.")
    ] = None,
    chart: Annotated[Path | None, typer.Option(metavar="FILE.svg", help="Also draw the bills here.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show what recorded agent runs would cost here. It calls no model and needs no service."""
    from tuppence.config.loader import load_config
    from tuppence.replay.comparison import compare, priced_model
    from tuppence.replay.reader import read_runs

    if chart and chart.suffix.lower() != ".svg":
        raise InvalidRequest(f"--chart: the chart is SVG, so name it {chart.stem or 'chart'}.svg")
    loaded = load_config(Home.default().config_path())
    priced, problems = priced_model(loaded, model), list[str]()
    recordings = [*read_runs(runs, problems)]
    if not recordings:
        raise InvalidRequest(f"{runs} holds no run" + (f": {problems[0]}" if problems else ""))
    for problem in problems[:MAX_LISTED]:
        say(f"Skipped {problem}")
    if len(problems) > MAX_LISTED:
        say(f"Skipped {len(problems) - MAX_LISTED:,} more; --json lists them all.")
    report = compare(recordings, loaded, priced, problems)
    title = f"Input bill of {count(len(report.runs), 'run')}, {count(report.total('steps'), 'step')}"
    if as_json:
        put_json(report)
    else:
        _show(report, title)
    if chart:
        _draw(report, f"{title}: {without_controls(well_formed(shorten(runs.name, 40)))}", chart)


def _show(report: "ReplayReport", title: str) -> None:
    from tuppence.replay.chart import text_bar

    put(f"{title}\nPriced as {report.prices}\n")
    put_table((s.label, show_usd(s.usd), f"{s.ratio:.2f}", text_bar(s)) for s in report.stages)
    runs, worst = report.runs, report.worst
    put(f"\nHere the bill is {report.ratio:.2f} of that with perfect caching.")
    put(f"The worst run is {worst.id}, at {worst.ratio:.2f}.")
    put(
        f"That takes {count(report.total('compactions'), 'compaction')}, "
        f"and {count(report.total('searches'), 'added step')} to look up deferred tools."
    )
    put(
        f"An identifier was out of view for {report.total('calls_out_of_view'):,} of "
        f"{count(report.total('calls'), 'tool call')} ({report.out_of_view_share:.1%})."
    )
    put(
        f"Facts from the user that were lost: {sum(len(r.facts_lost) for r in runs):,} of {report.total('facts'):,}."
    )
    stopped = [run for run in runs if run.stopped_after]
    saved = show_usd(sum((run.stop_saves_usd for run in stopped), Decimal(0)))
    put(
        f"Guards would stop {count(len(stopped), 'run')}"
        + f", saving {saved} that is not counted above" * bool(stopped)
        + "."
    )
    for run in stopped[:MAX_LISTED]:
        put(f"  {run.id}, after step {run.stopped_after} of {run.steps}: {run.stop_reason}")
    put(f"\n{report.caveat}")


def _draw(report: "ReplayReport", title: str, path: Path) -> None:
    from tuppence.replay.chart import svg

    try:
        path.write_text(svg(report, title), "utf-8")
    except OSError as error:
        raise InvalidRequest(f"--chart: {path} cannot be written: {error.strerror}") from None
