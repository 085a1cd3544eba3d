"""The routes for keys."""

import hmac
import secrets
from pathlib import Path

from fastapi import APIRouter

from tuppence.core.errors import Conflict, InvalidRequest, suggest
from tuppence.core.keys import ExecKeyRequest, Key, KeyRequest, Keys, NewKey, allows
from tuppence.serve.api.admission import check_workspace
from tuppence.serve.api.backend import Service
from tuppence.store.keys import CreateKey, RenewKey, RevokeKey, digest

v1 = APIRouter()


@v1.post("/keys", status_code=201)
async def create_key(service: Service, request: KeyRequest) -> NewKey:
    """A key with caps of its own, under the global ones. Its secret is shown this once."""
    settings = service.settings
    for field, known in (("profiles", [*settings.config.profiles]), ("models", [*settings.models])):
        for pattern in getattr(request, field) or ():
            is_sold = field == "models" and service.proxy.catalogue.sells(pattern)
            if not (is_sold or any(allows((pattern,), name) for name in known)):
                raise InvalidRequest(f"{field}: nothing matches {pattern!r}; {suggest(pattern, known)}")
    if request.workspace is not None:
        check_workspace(Path(request.workspace), settings.home)
    secret = f"tpk_{secrets.token_hex(20)}"
    [key] = await service.ledger.change(CreateKey(secrets.token_hex(4), digest(secret), request))
    return NewKey(**dict(key), secret=secret)


@v1.post("/keys/exec")
async def exec_key(service: Service, request: ExecKeyRequest) -> NewKey:
    """The key of that name for `tuppence exec`, made if there is none. It can use the compatible endpoints alone."""
    token, daily_usd = service.settings.secrets["TUPPENCE_TOKEN"], request.daily_usd

    def secret_of(key_id: str) -> str:
        """Derived, so that it is the same for every run and is stored nowhere."""
        return f"tpk_{hmac.new(token.encode(), f'exec key {key_id}'.encode(), 'sha256').hexdigest()[:40]}"

    first_usd = service.settings.config.budget.daily_usd if daily_usd is None else daily_usd
    key_id, new = secrets.token_hex(4), KeyRequest(name=request.name, daily_usd=first_usd, profiles=())
    [key] = await service.ledger.change(CreateKey(key_id, digest(secret_of(key_id)), new, for_exec=True))
    if not key.for_exec:
        raise Conflict(
            f"the key {key.name!r} was not made by `tuppence exec`; revoke it, or give another --key"
        )
    [key] = await service.ledger.change(RenewKey(key.id, digest(secret_of(key.id)), daily_usd))
    return NewKey(**dict(key), secret=secret_of(key.id))


@v1.get("/keys")
async def get_keys(service: Service) -> Keys:
    """Every key, with what it has spent."""
    return service.reader.keys(service.settings.config.budget.caps)


@v1.post("/keys/{name_or_id}/revoke")
async def revoke_key(service: Service, name_or_id: str) -> Key:
    """It is refused from now on, and its running tasks can spend no more."""
    [key] = await service.ledger.change(RevokeKey(name_or_id))
    return key
