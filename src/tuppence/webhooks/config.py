"""The settings of a hook."""

from decimal import Decimal
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from tuppence.config.values import Amount, ConfigPath, Positive, Variable, lower_case
from tuppence.core.requests import MAX_REQUEST_BYTES, Name, Places, Strict, Words
from tuppence.messaging.config import DEFAULT

Scheme: TypeAlias = Literal["github", "stripe", "shopify"]

HOOKS_A_DAY = 4
"""A hook with no budget of its own has the day's cap divided by this, so that a flood leaves most of the day."""


def _fits_an_address(name: str) -> str:
    if not (0 < len(name) <= 64 and name.isascii() and name.replace("-", "0").replace("_", "0").isalnum()):
        raise ValueError("a hook's name is part of its address: use at most 64 letters, digits, - and _")
    return name


HookName: TypeAlias = Annotated[str, AfterValidator(_fits_an_address)]


class HookConfig(Strict):
    secret_env: Variable
    """The environment variable that holds the secret with which the sender signs."""
    prompt: Words
    """What to do with each payload, which comes as an attachment."""
    profile: Name
    """The profile of its tasks. A payload may try to mislead the model, so give it few tools."""
    signature: Annotated[Scheme, BeforeValidator(lower_case)] = "github"
    """Whose way of signing the sender uses: github, stripe or shopify."""
    daily_usd: Amount | None = None
    """What its tasks may spend together in a day; null is a quarter of the day's cap. The rest wait for the next."""
    notify: Places = (DEFAULT,)
    """The places to which results and questions go; `[]` sends no results."""
    workspace: ConfigPath | None = None
    """The folder in which its tasks work; null gives each a private one."""
    memory: bool = False
    """Whether its tasks are given what you have had remembered, and MEMORY.md."""
    max_bytes: Annotated[Positive, Field(le=MAX_REQUEST_BYTES)] = 256_000
    """A larger payload is refused."""
    requests_per_minute: Positive = 120
    """The most new deliveries in a minute. Duplicates, and requests with a wrong signature, do not count."""

    def budget_usd(self, daily_cap_usd: Decimal) -> Decimal:
        return daily_cap_usd / HOOKS_A_DAY if self.daily_usd is None else self.daily_usd
