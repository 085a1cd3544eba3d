"""`tuppence reviews`. It reads the database, and starts no service."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest, NotFound
from tuppence.core.text import shorten
from tuppence.features.review.store import read_review, read_reviews
from tuppence.features.review.views import Review, Scores
from tuppence.store.database import open_for_reading


def reviews(
    task_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="One task, instead of the list.")
    ] = None,
    bad: Annotated[bool, typer.Option("--bad", help="Only runs that were flagged.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many to list.")] = 20,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the task's redacted bundle to a new file.")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show how finished tasks were scored, and which went badly."""
    if bundle and task_id is None:
        raise typer.BadParameter("it needs a task's ID", param_hint="--bundle")
    db = open_for_reading(Home.default().database)
    found = read_reviews(db, limit, bad) if task_id is None else read_review(db, task_id)
    if bundle and isinstance(found, Review):
        _write_bundle(found, bundle)
    if as_json:
        put_json(found)
    elif isinstance(found, Review):
        _show(found)
    elif not found.reviews:
        say("There are no reviews.")
    else:
        rows = map(_row, found.reviews)
        put_table([("ID", "Ended", "Rel", "Eff", "Rep", "Rec", "Com", "Prompt", "Flags"), *rows])
        say("Relevance, tool efficiency, repetition, recovery and completeness, from 1 (worst) to 5.")


def _row(review: Review) -> tuple[str, ...]:
    ended, flags = f"{review.at.astimezone():%m-%d %H:%M}", "; ".join(review.flags)
    return review.task_id, ended, *_figures(review.scores), shorten(review.title, 30), flags


def _figures(scores: Scores | None) -> list[str]:
    return [f"{getattr(scores, name):.1f}" if scores else "" for name in Scores.model_fields]


def _show(review: Review) -> None:
    put(f"{review.title}\n{'; '.join(review.flags) or review.status}\n")
    names = [name.replace("_", " ") for name in Scores.model_fields]
    heading = ("", "By rule", "By a model" if review.model_scores else "")
    put_table([heading, *zip(names, _figures(review.scores), _figures(review.model_scores), strict=True)])
    if review.has_bundle:
        say(f"\nFor its diagnostic bundle: tuppence reviews {review.task_id} --bundle FILE")


def _write_bundle(review: Review, path: Path) -> None:
    if review.bundle is None:
        raise NotFound(f"task {review.task_id} has no bundle; only the latest bad runs do")
    try:
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(json.dumps(review.bundle, ensure_ascii=False, indent=2) + "\n", "utf-8")
    except OSError as error:
        raise InvalidRequest(f"cannot write {path}: {error.strerror}") from None
    say(f"Wrote {path}. Names and addresses are not redacted, so read it before you pass it on.")
