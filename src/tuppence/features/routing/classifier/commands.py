"""`tuppence router`: training and trying a router, with no service."""

import json
import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.paths import typed_path
from tuppence.core.text import count

if TYPE_CHECKING:
    from tuppence.features.routing.classifier.model import RouterModel
    from tuppence.features.routing.classifier.records import OutcomeRow
    from tuppence.features.routing.classifier.trainer import Training

app = typer.Typer(
    name="router", rich_markup_mode=None, help="Train a router on recorded outcomes, and try it."
)


@app.command()
def train(
    weak: Annotated[str, typer.Option(metavar="MODEL", help="The cheap model, as the outcomes name it.")],
    strong: Annotated[str, typer.Option(metavar="MODEL", help="The model to beat.")],
    outcomes: Annotated[
        Path | None,
        typer.Argument(
            metavar="OUTCOMES.jsonl",
            help='JSON Lines: {"prompt", "results": {MODEL: {"score"}}}. Without it, your own tasks.',
        ),
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A further model to choose among; repeatable.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where to save it; by default router.json in the home, which the service uses.",
        ),
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Learn which prompts need the strong model."""
    from tuppence.features.routing.classifier import model, records, trainer

    if out and outcomes and out.resolve() == outcomes.resolve():
        raise InvalidRequest(f"--out would overwrite the outcomes in {outcomes}")
    if also and not outcomes:
        raise InvalidRequest("--also needs a file of outcomes, since each of your tasks ran on one model")
    rows = (
        (row for _, row in records.read_rows(outcomes, records.OutcomeRow))
        if outcomes
        else _own(weak, strong)
    )
    done = trainer.train(rows, weak, strong, also or ())
    if out is None:
        Home.default().create()
    path = typed_path(out or model.home_model(Home.default()))
    model.save_model(done.model, path)
    if as_json:
        figures = ("rows", "skipped", "mean_scores", "apgr", "beats_chance")
        put_json({"model": str(path)} | {name: getattr(done, name) for name in figures})
    else:
        put(f"Trained on {count(done.rows, 'prompt')}, and saved to {path}.")
        put_table((f"Mean score of {name}", f"{mean:.3f}") for name, mean in done.mean_scores.items())
        if done.apgr is not None:
            put(f"Cross-validated APGR: {done.apgr:.3f}, where routing at random gets 0.5.")
    _warn(done)


@app.command()
def score(
    prompts: Annotated[Path, typer.Argument(metavar="PROMPTS.jsonl", help='JSON Lines: {"id", "prompt"}.')],
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The router; by default router.json in the home.")
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL=IN/OUT", help="Dollars a million tokens of a model to choose among; repeatable."
        ),
    ] = None,
    miss_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="With --price: what a wrong answer costs you.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The output is always JSON Lines.")] = False,
    config: Config = None,
) -> None:
    """Print {id, score} for each prompt. Higher means more need of the strong model.

    With --price and --miss-usd, also print the model of least expected cost.
    """
    from tuppence.features.routing.classifier.model import home_model, load_model
    from tuppence.features.routing.classifier.records import PromptRow, read_rows

    if bool(price) != (miss_usd is not None) or not 0 <= (miss_usd or 0) < math.inf:
        raise InvalidRequest("give --price together with a --miss-usd of 0 or more")
    router = load_model(typed_path(model or home_model(Home.default())))
    prices = dict(_read_price(text, router) for text in price or ())
    for line, given in read_rows(prompts, PromptRow):
        row = router.read(given.prompt)
        scored = {"id": line if given.id is None else given.id, "score": round(router.score(row), 6)}
        if miss_usd is not None:
            scored["model"] = router.choose(row, router.call_usd(given.prompt, prices), miss_usd)
        put(json.dumps(scored))


def _own(weak: str, strong: str) -> Iterator["OutcomeRow"]:
    from tuppence.features.routing.classifier.records import OutcomeRow, RecordedResult
    from tuppence.features.routing.classifier.trainer import MAX_ROWS
    from tuppence.features.routing.history.judged import judged_models, judged_prompts
    from tuppence.store.database import open_for_reading

    with closing(open_for_reading(Home.default().database)) as db:
        if weak not in (known := judged_models(db)):
            fix = suggest(weak, known) if known else "rate some with `tuppence feedback`, or name a file"
            raise InvalidRequest(f"no task that began on {weak!r} has been checked or rated; {fix}")
        say(f"Each task ran on one model, so this assumes that {strong} would have done them all.")
        for prompt, accepted in judged_prompts(db, weak, MAX_ROWS):
            yield OutcomeRow(
                prompt=prompt, results={weak: RecordedResult(score=accepted), strong: RecordedResult(score=1)}
            )


def _warn(done: "Training") -> None:
    if done.skipped:
        say(f"warning: left out {count(done.skipped, 'row')} without a score for each model")
    if done.apgr is None:
        say(f"warning: {done.model.strong} does no better than {done.model.weak} here; are they swapped?")
    elif not done.beats_chance:
        say("warning: as far as these outcomes can show, this router is no better than chance")


def _read_price(text: str, router: "RouterModel") -> tuple[str, tuple[float, float]]:
    name, _, rates = text.rpartition("=")
    try:
        usd_in, usd_out = (float(rate.strip().removeprefix("$")) for rate in rates.split("/"))
    except ValueError:
        usd_in = usd_out = math.nan
    if not (0 <= usd_in < math.inf and 0 <= usd_out < math.inf):
        raise InvalidRequest(f"--price {text}: should be a model and two prices, such as small=0.15/0.60")
    if name not in router.models:
        raise InvalidRequest(f"--price: the router does not know {name!r}; {suggest(name, router.models)}")
    return name, (usd_in, usd_out)
