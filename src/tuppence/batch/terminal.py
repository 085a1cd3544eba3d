"""A batch at the terminal: its quote, its progress and its summary."""

import asyncio
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar
from rich.prompt import Confirm

from tuppence.batch.folder import FILL_IN, FILL_IN_KIND, folder_rows
from tuppence.batch.progress import Progress, note_cancelled, progress_of
from tuppence.batch.reader import FORMATS, read_rows
from tuppence.batch.rows import Row, Template
from tuppence.batch.runner import NOT_RUN, Item, RowCounts, Runner, items_of, scan
from tuppence.batch.writer import writer
from tuppence.cli.connection import connect, reach
from tuppence.cli.output import put_json, say
from tuppence.client import AsyncClient, Client
from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest, TooLarge
from tuppence.core.money import show_usd
from tuppence.core.requests import BatchRequest
from tuppence.core.text import count
from tuppence.core.views import Batch
from tuppence.service.operations import Operation, TaskOptions, body_of, quote_for, within

LINE_EVERY_S = 5


@dataclass(frozen=True, slots=True)
class BatchJob:
    file: Path
    out: Path
    template: str | None
    sheet: str | None
    options: TaskOptions
    budget_usd: str | None
    at_once: int | None
    fresh: bool
    asks: bool
    own_files: tuple[Path, ...] = ()
    """Those that the command names, which are no input even if they lie in the folder."""
    deadline_s: float | None = None


def run_job(job: BatchJob, as_json: bool) -> int:
    """Returns the exit code."""
    template = _template(job)
    if template.text == FILL_IN and not any(map(job.options.get, ("profile", "kind", "workspace"))):
        job = replace(job, options={**job.options, "kind": FILL_IN_KIND})
    _check(job, template)
    with connect() as client, progress_of(client.home, job.out, job.fresh) as progress:

        def items(tell: Callable[[str], None] = lambda _: None) -> Iterator[Item]:
            return items_of(_rows(job, template, tell), template, job.options, progress)

        counts = scan(items(say), progress)
        for problem in counts.problems:
            say(problem)
        limit = body_of(BatchRequest, id=progress.id, budget_usd=job.budget_usd)
        say(_quote(client, counts, client.send(Operation("POST", "/v1/batches", Batch, limit)), job))
        asks = counts.to_run and job.asks
        if asks and not Confirm.ask("Go on?", console=Console(stderr=True), default=True):
            return 1
        runner = asyncio.run(_run(job, client, progress, counts, items()))
        if not runner.stopped:
            progress.finish()
    for refusal in runner.refusals:
        say(refusal)
    statuses = dict(runner.statuses.most_common())
    if as_json:
        cost = f"{runner.cost_usd:f}"
        put_json({"out": str(job.out), "rows": counts.rows, "statuses": statuses, "cost_usd": cost})
    outcomes = ", ".join(f"{number:,} {status.replace('_', ' ')}" for status, number in statuses.items())
    say(f"{outcomes} · {show_usd(runner.cost_usd)} · {job.out}")
    if runner.first_failure:
        say(f"The first failure: {runner.first_failure}\nRun the same command to try those rows again.")
    if runner.stopped:
        say(f"Stopped: {runner.stopped}. Run the same command to go on; no row is paid for twice.")
    if "out_of_budget" in statuses:
        return 3
    return 4 if statuses.keys() & {"needs_human", "waiting"} else int(statuses.keys() != {"done"})


def cancel_job(out: Path, as_json: bool) -> int:
    batch_id = note_cancelled(Home.default(), out)
    with reach() as client:
        batch = client.cancel_batch(batch_id)
    if as_json:
        put_json(batch)
    say(
        f"Cancelled, with {show_usd(batch.spent_usd)} spent so far. What a provider has already answered is still"
        " billed, and kept: without --cancel, the same command goes on."
    )
    return 0


def _template(job: BatchJob) -> Template:
    if not job.file.is_dir():
        return Template(job.template)
    if job.template is None and not job.options.get("output_schema"):
        raise InvalidRequest("say what to do with each file, by --prompt, --schema or both")
    return Template(job.template or FILL_IN, for_files=True)


def _rows(job: BatchJob, template: Template, tell: Callable[[str], None] = lambda _: None) -> Iterator[Row]:
    if job.file.is_dir():
        return folder_rows(job.file, [job.out, *job.own_files])
    return read_rows(job.file, template.columns, job.sheet, tell)


def _check(job: BatchJob, template: Template) -> None:
    """The checks that can be made before the service is started."""
    body_of(BatchRequest, id="-", budget_usd=job.budget_usd)
    if job.out.suffix.lower() not in FORMATS:
        raise InvalidRequest(f"--out: its name should end in one of {', '.join(FORMATS)}")
    if job.out.resolve() == job.file.resolve() or job.out.is_dir() or not job.out.parent.is_dir():
        raise InvalidRequest(
            f"--out: {job.out} should be a file other than the input, in a folder that exists"
        )
    if not [*islice(_rows(job, template), 1)]:
        raise InvalidRequest(f"{job.file} has no {'files' if job.file.is_dir() else 'rows'}")


def _quote(client: Client, counts: RowCounts, batch: Batch, job: BatchJob) -> str:
    others = {"already done": counts.finished, "bad": counts.bad}
    lead = ", ".join(
        (f"{count(counts.to_run, 'row')} to run", *(f"{n:,} {name}" for name, n in others.items() if n))
    )
    quotes = []
    for each in counts.sample:
        # A file that cannot be read gets a row that says so.
        with suppress(*(InvalidRequest, TooLarge) if job.file.is_dir() else ()):
            quotes.append(client.send(quote_for(within(each, job.deadline_s) if job.deadline_s else each)))
    if not quotes:
        return f"{lead}."
    scale, today = Decimal(counts.to_run) / len(quotes), client.budget()
    limits = [today.cap_usd - today.spent_usd, counts.to_run * max(quote.max_usd for quote in quotes)]
    limits += [] if batch.budget_usd is None else [batch.budget_usd - batch.spent_usd]
    expected, most = scale * sum(quote.expected_usd for quote in quotes), max(Decimal(0), min(limits))
    models = ", ".join(dict.fromkeys(quote.model for quote in quotes))
    text = f"{lead}: about {show_usd(expected)} on {models}, and at most {show_usd(most)} today."
    if expected > most:
        text += " It is likely to stop before its end."
    if expected and not quotes[0].similar_tasks:
        text += " With no similar tasks yet, that is a guess from prices."
    if waits := [quote.waiting for quote in quotes if quote.waiting]:
        text += f" {waits[0].sentence(scale * sum(each.saving_usd for each in waits))}"
        text += (
            " If you stop this command, the rows wait on, and the same command collects them."
            * waits[0].is_taken
        )
    elif job.deadline_s and expected:
        text += " Waiting would save nothing, so they go at once."
    return text


async def _run(
    job: BatchJob, client: Client, progress: Progress, counts: RowCounts, items: Iterator[Item]
) -> Runner:
    async with AsyncClient(home=client.home.path) as service:
        fields = [*(job.options.get("output_schema") or {}).get("properties", ())]
        table = writer(job.out, [*counts.headings], fields, of_files=job.file.is_dir())
        with _progress_display(counts.rows) as show, table as write:
            runner: Runner = Runner(service, progress, job.at_once, lambda: show(runner), job.deadline_s)
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, runner.interrupt)
            await runner.run(items, write)
    return runner


@contextmanager
def _progress_display(rows: int) -> Iterator[Callable[[Runner], None]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    console, printed_at = Console(stderr=True), time.monotonic()
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn())
    bar = Bar(*columns, console=console, transient=True, disable=not console.is_terminal)
    line = bar.add_task("$0", total=rows)

    def show(runner: Runner) -> None:
        nonlocal printed_at
        taken = runner.statuses.total() - runner.statuses[NOT_RUN]
        bar.update(line, completed=taken, description=show_usd(runner.cost_usd))
        if not console.is_terminal and time.monotonic() - printed_at >= LINE_EVERY_S:
            printed_at = time.monotonic()
            say(f"{taken:,} of {rows:,} · {show_usd(runner.cost_usd)}")

    with bar:
        yield show
