"""What the service's process does between the start of Ray and its own end."""

import asyncio
import logging
import os
import signal
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tuppence.actors.group import ActorGroup
from tuppence.actors.remote import SUPERVISOR, remote
from tuppence.actors.supervisor import Supervisor
from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError, Unavailable
from tuppence.core.requests import RestartRequest
from tuppence.messaging.background import repeat_job
from tuppence.serve.process.apps import Apps
from tuppence.serve.process.background import Background
from tuppence.serve.process.cluster import Cluster
from tuppence.serve.process.head import VITAL
from tuppence.serve.process.reload import FileWatcher, reloaded, with_settings
from tuppence.serve.process.watchdog import BEAT_S, Watchdog
from tuppence.service.logs import rotate, trim_folder
from tuppence.service.record import Record
from tuppence.service.trial import check_code
from tuppence.tools.registry import Registry

log = logging.getLogger("tuppence")

READY_TIMEOUT_S = 180
TICK_S = 0.5
ORDERS_S = 5
ENGINE_POLL_S = 5
ENGINE_RETRY_S = 30
LOGS_S = 30
RESTART_PAUSE_S = 600
"""The least time from one loss to a restart for a process that tasks do not need, such as the dashboard."""
LOST_AT = "TUPPENCE_LOST_AT"


class ClusterLost(Exception):
    """Tasks cannot advance until Ray is started afresh."""


def after_a_loss() -> RestartRequest:
    return RestartRequest(env={LOST_AT: str(time.time())})


class RunningService:
    def __init__(self, cluster: Cluster, registry: Registry, record: Record) -> None:
        self._cluster, self._registry, self._record = cluster, registry, record
        self._settings = cluster.source.settings
        self._actors = ActorGroup(cluster.source)
        self._supervisor = remote(Supervisor, SUPERVISOR, patience_s=0)
        self._wanted_apps: set[str] = set()
        self.stop = asyncio.Event()
        self._app_wanted = asyncio.Event()
        self._lost_at = float(os.environ.get(LOST_AT, 0))
        self._creating = asyncio.Lock()

    def start(self) -> None:
        self._actors.ensure_running()
        self._actors.wait_until_ready(READY_TIMEOUT_S)

    async def run(self) -> RestartRequest | None:
        """Until told to stop or restart, or idle for long enough. Raises ClusterLost."""
        settings, stop, hung_up = self._settings, self.stop, asyncio.Event()
        for number, event in ((signal.SIGINT, stop), (signal.SIGTERM, stop), (signal.SIGHUP, hung_up)):
            asyncio.get_running_loop().add_signal_handler(number, event.set)
        background = Background(settings)
        orders = asyncio.create_task(self._follow_orders(background))
        duties = (
            stop.wait(),
            self._follow_config(hung_up, background),
            self._watch_processes(),
            self._watch_actors(),
            self._deploy_apps(),
            repeat_job("Trimming the logs", LOGS_S, lambda: asyncio.to_thread(self._trim_logs), settings),
        )
        jobs: list[asyncio.Task[object]] = [orders, *map(asyncio.create_task, duties)]
        replace(self._record, ready=True).write(settings.home)
        log.info("Ready at %s. Ray's dashboard is at %s.", self._record.url, self._record.dashboard_url)
        ended, others = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        for job in others:
            job.cancel()
        with suppress(OSError):  # A full disk must not keep calls in flight from ending.
            self._record.write(settings.home)
        for job in ended:
            job.result()
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(settings.config.server.drain_s + 5 * TICK_S):
                await asyncio.gather(self._supervisor.drain(), background.drain())
        await background.stop()
        return orders.result() if orders in ended else None

    async def _follow_orders(self, background: Background) -> RestartRequest | None:
        home, ready_at = self._settings.home, time.monotonic()
        while True:
            try:
                orders = await self._supervisor.orders(ORDERS_S)
                if orders.restart:
                    return orders.restart
                if orders.spare_loops != self._actors.spare_loops:
                    self._actors.spare_loops = orders.spare_loops
                    await self._create_actors()
                if orders.apps - self._wanted_apps:
                    self._wanted_apps |= orders.apps
                    self._app_wanted.set()
                lost = self._lost_processes() if time.time() > self._lost_at + RESTART_PAUSE_S else []
                if lost and await self._would_start() and await self._close_if_idle(background.has_calls):
                    log.warning("Ray's %s has ended, so the service starts afresh.", lost[0])
                    return after_a_loss()
                idle_s = min(orders.idle_s, time.monotonic() - ready_at)
                is_idle = idle_s > self._settings.config.server.idle_exit_s and not self._record.is_kept(home)
                if is_idle and await self._close_if_idle(background.has_work):
                    return None
            except Unavailable:
                await asyncio.sleep(TICK_S)

    async def _would_start(self) -> bool:
        """A service that failed to start again would take its keys with it."""
        if (activity := await self._supervisor.activity()).running or activity.queued:
            return False
        try:
            await asyncio.to_thread(check_code, self._settings, self._record, os.environ, {})
        except ConfigError as error:
            log.warning("One of Ray's processes has ended, but a restart would fail: %s", error)
            self._lost_at = time.time()
            return False
        return True

    async def _close_if_idle(self, is_busy: bool) -> bool:
        return not is_busy and await self._supervisor.close_if_idle()

    async def _create_actors(self) -> None:
        async with self._creating:
            await asyncio.to_thread(self._actors.ensure_running)

    def _lost_processes(self) -> list[str]:
        return self._cluster.head.lost() if self._cluster.head else []

    async def _watch_processes(self) -> None:
        while not (lost := [name for name in self._lost_processes() if name in VITAL]):  # noqa: ASYNC110
            await asyncio.sleep(2 * TICK_S)
        raise ClusterLost(f"Ray's {lost[0]} has ended")

    async def _watch_actors(self) -> None:
        watchdog = Watchdog(self._actors)
        while True:
            silent, _ = await asyncio.gather(watchdog.beat(), asyncio.sleep(BEAT_S))
            if hopeless := watchdog.hopeless():
                raise ClusterLost(f"{hopeless[0]} could not be restarted")
            if silent:
                if not await asyncio.to_thread(self._cluster.has_this_node):
                    raise ClusterLost("Ray has lost this node")
                await self._create_actors()

    async def _deploy_apps(self) -> None:
        apps = Apps(self._cluster.source, is_joined=self._cluster.head is None)
        while True:
            self._app_wanted.clear()
            try:
                await asyncio.to_thread(apps.deploy, {*self._wanted_apps})
            except Exception:
                # The other tiers go on without it.
                log.exception("A local engine could not be deployed.")
                await asyncio.sleep(ENGINE_RETRY_S)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(ENGINE_POLL_S if self._settings.vllm else None):
                    await self._app_wanted.wait()

    async def _follow_config(self, hung_up: asyncio.Event, background: Background) -> None:
        watch = FileWatcher(Path(self._record.config))
        while True:
            await asyncio.sleep(TICK_S)
            if watch.has_changed() or hung_up.is_set():
                hung_up.clear()
                watch.mark_read()
                if new := await asyncio.to_thread(self._reload):
                    await background.reload(new)
                # A command that asked meanwhile must not take this reload for the answer.
                if not hung_up.is_set():
                    replace(self._record, ready=True).write(self._settings.home)

    def _reload(self) -> Settings | None:
        record = replace(self._record, reloads=self._record.reloads + 1)
        try:
            new = reloaded(self._settings, record.fingerprint, self._registry)
        except ConfigError as error:
            log.warning("The old config stays: %s", error)
            self._record = replace(record, config_problem=str(error))
            return None
        self._cluster.source.settings = new
        self._actors.reload(READY_TIMEOUT_S)
        log.info("The config was reloaded.")
        self._record = with_settings(record, new)
        return new

    def _trim_logs(self) -> None:
        rotate(self._settings.home.log)
        if head := self._cluster.head:
            for session in head.folder.glob("session_2*"):
                trim_folder(session / "logs")
