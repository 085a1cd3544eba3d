"""Comparing what a provider reported with what was held for each call."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Reply
from tuppence.core.money import show_nanousd
from tuppence.core.text import count
from tuppence.doctor.findings import Diagnosis
from tuppence.doctor.live.caller import Sent
from tuppence.gateway import bounds

PRICE_MARGIN = 1.1
"""A reported cost may pass the configured price by this much, for fees and rounding."""


def compare_with_holds(calls: Sequence[Sent], model: Model) -> Iterator[Diagnosis]:
    """One line for each kind of fault, or one to say that there is none. Nothing, if no call was answered."""
    faults: dict[str | None, Diagnosis] = {}
    answered = [sent for sent in calls if isinstance(sent.outcome, Reply) or sent.outcome.bill]
    for sent in answered:
        if fault := _fault(sent, model):
            faults.setdefault(fault.fix, fault)
    yield from faults.values()
    if answered and not faults:
        yield Diagnosis("usage", "ok", f"within the hold in {count(len(answered), 'call')}")


def _fault(sent: Sent, model: Model) -> Diagnosis | None:
    is_paid, name = not model.price.is_free, f"models.{model.name}"
    if (bill := sent.outcome.bill) is None:
        detail = "a reply came with no usage" + (", and so is charged its whole hold" if is_paid else "")
        fix = "have the server send usage at the end of a stream"
        return Diagnosis("usage", "problem" if is_paid else "note", detail, fix)
    usage, hold = bill.usage, sent.hold
    # Our own engines refuse a prompt that is too long, and the embedded one rewrites a prompt with tools.
    if model.endpoint and usage.prompt > sent.size.bound:
        detail = f"a prompt counted {usage.prompt:,} tokens, and was held at {sent.size.bound:,}"
        trait = "tool_allowance_tokens" if sent.prompt.tools else "allowance_tokens"
        return Diagnosis("usage", "problem" if is_paid else "note", detail, f"raise {name}.traits.{trait}")
    if model.endpoint and usage.prompt < (words := len(sent.prompt.system.split())):
        detail = (
            f"a prompt of over {words:,} words counted {usage.prompt:,} tokens, so it was cut or miscounted"
        )
        fix = "check the server's context size, and whether its count leaves out cached tokens"
        return Diagnosis("usage", "problem", detail, fix)
    if usage.output > (held := hold.output_tokens + model.traits.unbounded_tokens):
        detail = f"a reply counted {usage.output:,} tokens, and was held at {held:,}"
        return Diagnosis("usage", "problem", detail, f"correct {name}.traits.output_field")
    priced = bounds.cost_nanousd(bill, model, datetime.now(UTC))
    cost, fix = show_nanousd(sent.cost_nanousd), f"correct {name}.usd_per_mtok"
    if sent.cost_nanousd > hold.nanousd:
        detail = f"a call cost {cost}, and was held at {show_nanousd(hold.nanousd)}"
        return Diagnosis("usage", "problem", detail, fix)
    if bill.reported_nanousd and model.traits.reports_cost and sent.cost_nanousd > PRICE_MARGIN * priced:
        return Diagnosis("usage", "note", f"a call cost {cost}, and {show_nanousd(priced)} by its price", fix)
    return None
