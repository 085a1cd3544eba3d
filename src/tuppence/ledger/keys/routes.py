"""The routes for keys."""

import secrets
from pathlib import Path

from fastapi import APIRouter

from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.keys import Key, KeyRequest, Keys, NewKey, allows
from tuppence.serve.api.admission import check_workspace
from tuppence.serve.api.backend import Service
from tuppence.store.keys import CreateKey, RevokeKey, digest

v1 = APIRouter()


@v1.post("/keys", status_code=201)
async def create_key(service: Service, request: KeyRequest) -> NewKey:
    """A key with caps of its own, under the global ones. Its secret is shown this once."""
    settings = service.settings
    for field, known in (("profiles", [*settings.config.profiles]), ("models", [*settings.models])):
        for pattern in getattr(request, field) or ():
            if not any(allows((pattern,), name) for name in known):
                raise InvalidRequest(f"{field}: nothing matches {pattern!r}; {suggest(pattern, known)}")
    if request.workspace is not None:
        check_workspace(Path(request.workspace), settings.home)
    secret = f"tpk_{secrets.token_hex(20)}"
    [key] = await service.ledger.change(CreateKey(secrets.token_hex(4), digest(secret), request))
    return NewKey(**dict(key), secret=secret)


@v1.get("/keys")
async def get_keys(service: Service) -> Keys:
    """Every key, with what it has spent."""
    return service.reader.keys(service.settings.config.budget.caps)


@v1.post("/keys/{name_or_id}/revoke")
async def revoke_key(service: Service, name_or_id: str) -> Key:
    """It is refused from now on, and its running tasks can spend no more."""
    [key] = await service.ledger.change(RevokeKey(name_or_id))
    return key
