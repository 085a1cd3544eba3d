"""`tuppence drill`."""

from decimal import Decimal
from typing import TYPE_CHECKING

import typer

from tuppence.cli.connection import waiting
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.config.home import Home
from tuppence.core.money import show_usd

if TYPE_CHECKING:
    from tuppence.drill.report import DrillReport, Scene


def drill(as_json: AsJson = False, config: Config = None) -> None:
    """Simulate an outage, a crash and a runaway against your config. Exits 1 if a promise is broken."""
    report = _play()
    if as_json:
        put_json(report)
    else:
        _show(report)
    if not report.promises_kept:
        raise typer.Exit(1)


def _play() -> "DrillReport":
    from tuppence.drill.report import DrillReport
    from tuppence.drill.scenes import SCENES
    from tuppence.drill.stage import staged

    path, scenes = Home.default().config_path(), []
    with staged(path) as stage:
        say("This is a simulation: it spends nothing and runs none of your tools. It takes about a minute.")
        with waiting("Starting a scratch service on a copy of your config…"):
            stage.start()
        for number, (title, play) in enumerate(SCENES.items(), 1):
            with waiting(f"{title} ({number} of {len(SCENES)})…"):
                stage.clear()
                scenes.append(play(stage))
        budget = stage.client.budget()
    return DrillReport(
        config=str(path) if path else None,
        notes=stage.setup.notes,
        tiers={tier: names for tier, names in stage.setup.tiers.items() if names},
        scenes=scenes,
        bill_usd=sum((scene.bill_usd for scene in scenes), Decimal(0)),
        ledger_usd=sum((scene.ledger_usd for scene in scenes), Decimal(0)),
        cap_usd=min(budget.cap_usd, budget.month.cap_usd),
        promises_kept=not any(scene.broken for scene in scenes),
    )


def _show(report: "DrillReport") -> None:
    put(f"A simulation of {report.config or 'the default config'}. Nothing was spent.")
    for note in report.notes:
        put(note)
    for scene in report.scenes:
        put(f"\n{scene.name.capitalize()}")
        for line in (*scene.happened, *(f"PROMISE BROKEN: {problem}." for problem in scene.broken)):
            put(f"  {line}")
    put("")
    heading = ("", "Paid calls", "Would have cost", "Ledger", "Cap", "Writes", "Written twice")
    rows = [_row(scene.name.capitalize(), [scene], report.cap_usd) for scene in report.scenes]
    put_table([heading, *rows, _row("In all", report.scenes, report.cap_usd)])
    put("\nWould have cost is the simulated provider's own bill. The scenes share one day's cap.")
    if any(scene.presumed_usd for scene in report.scenes):
        put("The ledger charges a call whose usage never came back at its worst case.")
    put("Every promise was kept." if report.promises_kept else "A promise was broken.")


def _row(name: str, scenes: list["Scene"], cap_usd: Decimal) -> tuple[object, ...]:
    return (
        name,
        sum(scene.paid_calls for scene in scenes),
        show_usd(sum((scene.bill_usd for scene in scenes), Decimal(0))),
        show_usd(sum((scene.ledger_usd for scene in scenes), Decimal(0))),
        show_usd(cap_usd),
        sum(scene.writes for scene in scenes),
        sum(scene.repeated_writes for scene in scenes),
    )
