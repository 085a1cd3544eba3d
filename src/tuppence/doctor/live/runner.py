"""Running one model's live checks as a task of its own, whose limit the ledger enforces."""

import secrets
from dataclasses import replace

from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Reply
from tuppence.core.controls import Overrides
from tuppence.core.conversations import Proxied
from tuppence.core.journal.events import Ended
from tuppence.core.money import to_usd
from tuppence.doctor.findings import Diagnosis
from tuppence.doctor.live.caller import OVERRIDDEN, Caller, NotSent, Sent
from tuppence.doctor.live.checks import run_checks
from tuppence.doctor.live.holds import compare_with_holds
from tuppence.doctor.live.privacy import describe, publishable
from tuppence.doctor.live.views import LiveCall, LiveResult
from tuppence.gateway.conversation import Committer, ConversationPayer
from tuppence.providers.base import Provider


async def check_model(
    model: Model,
    limit_nanousd: int,
    settings: Settings,
    overrides: Overrides,
    ledger: Committer,
    provider: Provider,
) -> LiveResult:
    proxied = Proxied(f"A live check of {model.name}", limit_nanousd=limit_nanousd)
    payer = ConversationPayer(f"doctor-{secrets.token_hex(6)}", proxied, settings, ledger)
    payer.overrides = overrides
    caller = Caller(model, settings.is_local(model), payer, provider)
    found: list[Diagnosis] = []
    ended = Ended("failed", "it was interrupted")
    try:
        try:
            # The ledger would let a free model at another host through.
            if overrides.tier == "local" and not caller.is_local:
                raise NotSent(*OVERRIDDEN)
            async for finding in run_checks(caller):
                found.append(finding)
        except NotSent as stop:
            reason, fix = stop.args
            found.append(Diagnosis("stopped", "problem", f"not every check was made: {reason}", fix))
        found += compare_with_holds(caller.sent, model)
        failed = ", ".join(dict.fromkeys(each.check for each in found if each.state == "problem"))
        ended = Ended("failed", f"these checks found a problem: {failed}") if failed else Ended("done")
    finally:
        if payer.has_held:
            payer.record(ended)
            await payer.commit()
    return LiveResult(
        model=model.name,
        description=describe(model),
        checks=[replace(each, detail=publishable(each.detail, model, settings)) for each in found],
        calls=[*map(_view, caller.sent)],
        cost_usd=to_usd(payer.cost_nanousd),
    )


def _view(sent: Sent) -> LiveCall:
    outcome = sent.outcome
    return LiveCall(
        check=sent.check,
        ended=outcome.stop if isinstance(outcome, Reply) else outcome.cause,
        seconds=round(sent.seconds, 1),
        prompt_bound=sent.size.bound,
        output_limit=sent.hold.output_tokens,
        usage=outcome.bill.usage if outcome.bill else None,
        held_usd=to_usd(sent.hold.nanousd),
        cost_usd=to_usd(sent.cost_nanousd),
    )
