import asyncio
import json
import os
import re
import stat
import sys
import tarfile
import time
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace

import httpx2
import pytest
import yaml
from mcp.shared.auth import OAuthClientInformationFull
from starlette.responses import Response

from mcp_servers import guarded
from mcp_servers.loopback import gated, one_ssl_context, serving
from rig import calls_then, until
from tuppence.config.home import Home
from tuppence.config.listing import flattened, shown
from tuppence.config.resolver import mcp_settings
from tuppence.core.errors import ConfigError, TuppenceError
from tuppence.doctor import tools as doctor
from tuppence.service.ports import free_port
from tuppence.testing import Call
from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.failures import outcome_of_failure
from tuppence.tools.mcp.http_transport import UNANSWERED
from tuppence.tools.mcp.hub import McpHub
from tuppence.tools.mcp.login import log_in, log_out
from tuppence.upkeep.backups import back_up

KEPT = ToolOutcome("Kept.")
LOG_IN = "run `tuppence mcp login shop`"


class Shop:
    """A remote server, and a home whose config names it."""

    def __init__(self, folder, stack):
        self.home, self.path = Home(folder / "home"), folder / "config.yaml"
        self.accounts, self.kept, self.alerts = guarded.Accounts(), [], []
        self.gate = lambda headers, body: None
        self._stack = stack

    async def start(self, path="mcp", **options):
        port = free_port()
        self.origin = f"http://127.0.0.1:{port}"
        self.configure(url=f"{self.origin}/{path}")
        app = guarded.build(self.accounts, self.entry["url"], self.kept, **options)
        await self._stack.enter_async_context(serving(gated(app, lambda *given: self.gate(*given)), port))
        return self

    def configure(self, **fields):
        self.entry = getattr(self, "entry", {}) | fields
        self.config = {"mcp_servers": {"shop": self.entry}, "mcp": {"reconnect_s": 60}}
        self.path.write_text(yaml.safe_dump(self.config))
        self.settings = mcp_settings(self.home, self.path)
        self.server = self.settings.mcp.servers["shop"]

    def hub(self):
        self._stack.push_async_callback(
            (hub := McpHub(self.settings, lambda _, problem: problem and self.alerts.append(problem))).close
        )
        return hub

    async def log_in(self, *scopes):
        """With a browser on this machine."""
        visits = []

        def say(text):
            visits.append(asyncio.create_task(visit(address_in(text), follow_redirects=True)))

        try:
            return await log_in(self.server, self.home, scopes, False, say)
        finally:
            await asyncio.gather(*visits)


def address_in(text):
    return re.search(r"http://\S+", text)[0]


async def visit(url, **options):
    async with httpx2.AsyncClient(trust_env=False, verify=httpx2.create_ssl_context()) as browser:
        return await browser.get(url, **options)


def add(hub, text="a"):
    return hub.call("mcp__shop__add", {"text": text})


@pytest.fixture
async def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(httpx2, "create_ssl_context", one_ssl_context)
    stack = AsyncExitStack()
    yield Shop(tmp_path, stack)
    await stack.aclose()


@pytest.fixture
def later(monkeypatch):
    """Moves the clock by which tokens expire."""
    clock, now = SimpleNamespace(ahead_s=0), time.time
    monkeypatch.setattr(time, "time", lambda: now() + clock.ahead_s)

    def later(seconds):
        clock.ahead_s += seconds

    return later


async def test_the_command_signs_in_on_a_machine_with_no_browser(shop):
    await shop.start()
    command = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", "from tuppence.cli.main import main; main()", "mcp", "login", "shop"),
        env={"TUPPENCE_HOME": str(shop.home.path), "TUPPENCE_CONFIG": str(shop.path)},
        stdin=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        asked = (await command.stderr.readuntil(b"press Enter.\n")).decode()
        ended_at = (await visit(address_in(asked))).headers["location"]
        command.stdin.write(f"{address_in(asked)[:40]}\n  '{ended_at}' \r\n".encode())
        said = (await command.stderr.read()).decode()
        assert await command.wait() == 0, said
    finally:
        with suppress(ProcessLookupError):
            command.kill()
    assert "Paste the whole address" in said and said.endswith("Signed in to shop, which offers 2 tools.\n")
    assert not any(token in asked + said for token in shop.accounts.issued)
    assert await add(shop.hub()) == KEPT
    for path in (shop.home.sign_ins, *shop.home.sign_ins.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


@pytest.mark.parametrize("transport", ["mcp", "sse"])
async def test_tokens_are_refreshed_once_by_whoever_is_first_and_after_a_restart(shop, later, transport):
    await shop.start(transport)
    assert await shop.log_in()
    hubs = shop.hub(), shop.hub()
    for refreshes in range(3):
        assert await asyncio.gather(*(add(hub) for hub in hubs * 3)) == [KEPT] * 6
        assert shop.accounts.refreshes == refreshes
        later(3600)
    await asyncio.gather(*(hub.close() for hub in hubs))
    hub = shop.hub()
    assert await add(hub) == KEPT and shop.accounts.refreshes == 3
    shop.accounts.access.clear()  # Before its time.
    assert await add(hub) == KEPT and shop.accounts.refreshes == 4
    assert len(shop.kept) == 20 and shop.alerts == []


async def test_a_lost_sign_in_is_told_once_and_a_new_one_is_taken_up(shop):
    await shop.start()
    await shop.log_in()
    hub = shop.hub()
    assert await add(hub) == KEPT
    shop.accounts.revoke_all()
    for _ in range(3):
        outcome = await add(hub)
        assert outcome.status == "not_run" and LOG_IN in outcome.content
    assert shop.alerts == [f"MCP server shop: its sign-in has expired or was revoked; {LOG_IN}"]
    (finding,) = await asyncio.to_thread(lambda: [*doctor.mcp(shop.settings)])
    assert finding.fix == LOG_IN
    await shop.log_in()
    assert await add(hub) == KEPT and len(shop.kept) == 2
    assert await log_out(shop.server, shop.home) == "Signed out of shop."
    assert shop.accounts.refresh == {} and LOG_IN in (await add(hub)).content and len(shop.alerts) == 2


async def test_an_outage_of_the_token_service_keeps_the_sign_in(shop, later):
    await shop.start()
    await shop.log_in()
    hub = shop.hub()
    assert await add(hub) == KEPT
    shop.gate = lambda _, body: b"grant_type" in body and Response(status_code=503)
    later(3600)
    outcome = await add(hub)
    assert outcome.status == "not_run" and "HTTP 503" in outcome.content and "login" not in outcome.content
    shop.gate = lambda *_: None
    later(60)
    assert await add(hub) == KEPT and shop.alerts == []


async def test_a_write_that_is_sent_again_with_a_new_token_and_not_answered_is_unknown(shop):
    await shop.start()
    await shop.log_in()
    tries = []

    async def cut_off(scope, receive, send):
        send.__self__.transport.abort()

    def gate(_, body):
        if b"tools/call" in body:
            tries.append(body)
            return cut_off if len(tries) > 1 else Response(status_code=401)
        return None

    shop.gate = gate
    assert (await add(shop.hub())).status == "unknown" and len(tries) == 2
    # Nor does it count that the notice of a cancellation was refused.
    assert outcome_of_failure("shop", TimeoutError(), [UNANSWERED, 401], "").status == "unknown"


async def test_more_rights_are_asked_for_by_name(shop):
    await shop.start()
    await shop.log_in()
    challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="notes:write $(reboot)"'}

    def gate(headers, body):
        if b"tools/call" in body:
            scopes = shop.accounts.access[headers[b"authorization"].decode().split()[1]].scopes
            return "notes:write" not in scopes and Response(status_code=403, headers=challenge)
        return None

    shop.gate = gate
    outcome = await add(hub := shop.hub())
    assert outcome.status == "not_run" and shop.alerts[0].endswith("login shop --scope notes:write`")
    await shop.log_in("notes:write")
    assert await add(hub) == KEPT


async def test_a_server_that_wants_a_registered_app_says_how_and_takes_one(shop, monkeypatch):
    await shop.start(registers=False)
    with pytest.raises(ConfigError, match=f"Register one at {shop.origin} with the redirect address"):
        await shop.log_in()
    redirect, secret = f"http://localhost:{free_port()}/callback", "a-secret-of-the-app"
    shop.accounts.clients["ours"] = OAuthClientInformationFull(
        client_id="ours",
        client_secret=secret,
        redirect_uris=[redirect],
        scope="notes",
        token_endpoint_auth_method="client_secret_post",
    )
    monkeypatch.setenv("SHOP_APP", secret)
    app = {"clientId": "ours", "clientSecret": "${SHOP_APP}", "redirectUri": redirect, "scopes": "notes"}
    shop.configure(oauth=app)
    with pytest.raises(ConfigError, match=f"signs you in at {shop.origin}. If that is where"):
        await shop.log_in()
    shop.configure(oauth=app | {"issuer": shop.origin})
    await shop.log_in()
    shop.accounts.access.clear()
    assert await add(shop.hub()) == KEPT and shop.accounts.refreshes == 1
    assert shop.settings.secrets["SHOP_APP"] == secret and secret not in repr(shop.settings)
    listed = [shown(*each) for each in flattened(shop.settings.config).items()]
    assert "ours" in listed and "${SHOP_APP}" not in listed


async def test_a_refusal_is_named_and_tokens_stay_with_their_address(shop, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    await shop.start()
    shop.accounts.consents = False
    with pytest.raises(TuppenceError, match="cannot sign in to shop: access was denied"):
        await shop.log_in()
    shop.accounts.consents, sent = True, []
    await shop.log_in()
    shop.gate = lambda headers, _: sent.append(headers.get(b"authorization"))
    shop.configure(url=f"{shop.entry['url']}?elsewhere")
    assert LOG_IN in (await shop.hub().listing()).problems["shop"] and set(sent) == {None}


async def test_a_task_is_told_then_works_after_a_sign_in_and_never_meets_a_token(shop, rig, sim, caplog):
    await shop.start()
    caplog.set_level("INFO")
    before = await rig.start(shop.config).run()
    assert [LOG_IN in notice for notice in before.notices] == [True]
    await until(lambda: rig.budget.alerts)
    assert [(alert.kind, LOG_IN in alert.message) for alert in rig.budget.alerts] == [("sign_in", True)]

    await shop.log_in()
    store = "home/sign-ins/shop"
    reads = [Call("Read", {"file_path": f"{store}/key"}), Call("Grep", {"pattern": ".", "path": store})]
    sim.respond = calls_then("I could not read the files.", Call("mcp__shop__whoami", {}), *reads)
    after = await rig.run(workspace=str(rig.folder))
    echoed, *refused = sim.requests[-1].tool_results
    assert echoed == "You sent [redacted]." and not after.notices
    assert ["protected" in each for each in refused] == [True, True]
    files = [path.read_bytes() for path in rig.home.path.rglob("*") if path.is_file()]
    written = os.fsdecode(b"".join(files)) + caplog.text + json.dumps([each.body for each in sim.requests])
    assert [token for token in shop.accounts.issued if token in written] == []
    back_up(rig.home, archive := rig.folder / "backup.tgz")
    with tarfile.open(archive) as tar:
        assert [name for name in tar.getnames() if "sign-ins" in name] == []
