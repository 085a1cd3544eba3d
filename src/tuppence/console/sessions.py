"""The console's signed tickets and sessions.

A browser gets neither the operator's token, nor a cookie that another site's requests could carry.
"""

import hmac
import secrets
import time
from typing import Literal

from tuppence.console.revoked import Revoke, secret_id
from tuppence.core.durations import DAY_S
from tuppence.ledger.service import LedgerService

Purpose = Literal["ticket", "session"]
LIFE_S: dict[Purpose, int] = {"ticket": 300, "session": 30 * DAY_S}


async def revoke(given: str, purpose: Purpose, token: str, ledger: LedgerService) -> bool:
    """Returns whether it was valid until now. It never is again, even after a restart."""
    if not is_valid(given, purpose, token):
        return False
    return (await ledger.change(Revoke(secret_id(given), secrets.token_hex(6), int(given.split(".")[1]))))[0]


def issue(purpose: Purpose, token: str) -> str:
    """Signed with the token, so that it outlasts a restart and expires when the token is changed."""
    return _signed(f"{purpose}.{int(time.time()) + LIFE_S[purpose]}.{secrets.token_hex(8)}", token)


def is_valid(given: str, purpose: Purpose, token: str) -> bool:
    claim = given.rpartition(".")[0]
    return (
        given.isascii()
        and claim.startswith(f"{purpose}.")
        and hmac.compare_digest(given, _signed(claim, token))
        and time.time() < int(claim.split(".")[1])
    )


def _signed(claim: str, token: str) -> str:
    return f"{claim}.{hmac.digest(token.encode(), claim.encode(), 'sha256').hex()}"
