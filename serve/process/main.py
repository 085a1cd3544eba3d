"""The service's own process. It holds the home's lock, owns the actors, and ends them all when it goes."""

import argparse
import asyncio
import logging
import os
import signal
import sys
import time
from contextlib import ExitStack, chdir, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from filelock import FileLock, Timeout

from tuppence.actors.environment import QUIET, USER_FOLDER, own_cluster_environment, restore_user_home
from tuppence.actors.settings_socket import serving
from tuppence.checks.custom import load_checks
from tuppence.config.home import Home
from tuppence.config.network import proxy_variables
from tuppence.config.resolver import load_settings
from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError, TuppenceError, Unavailable
from tuppence.core.requests import RestartRequest
from tuppence.ledger.transactions import Transactions
from tuppence.serve.process.reload import FileWatcher, reloaded
from tuppence.service.differences import fingerprint
from tuppence.service.logs import log_to_stderr
from tuppence.service.processes import end_processes
from tuppence.service.reaper import start_reaper
from tuppence.service.record import EXIT_ELSEWHERE, EXIT_LOCKED, Record, ServedElsewhere
from tuppence.store.database import open_database
from tuppence.toolbox.catalogue import configured_tools
from tuppence.tools.registry import Registry

if TYPE_CHECKING:
    from tuppence.serve.process.cluster import Cluster

log = logging.getLogger("tuppence")

TICK_S = 0.5
ENGINE_POLL_S = 2
ENGINE_RETRY_S = 30


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--address", help="join this Ray cluster")
    parser.add_argument("--report", action="store_true", help="give the cause of a failed start on stdout")
    options = parser.parse_args()
    report = os.fdopen(os.dup(1 if options.report else 2), "w")
    os.dup2(2, 1)
    log_to_stderr()

    environment, home = dict(os.environ), Home.default()
    os.environ.update(proxy_variables(environment))
    try:
        home.create()
        with FileLock(home.lock, timeout=0.5):
            restart = _run(home, options.address)
    except Timeout:
        code, message = EXIT_LOCKED, f"a service is already running for {home.path}"
    except ServedElsewhere as error:
        code, message = EXIT_ELSEWHERE, str(error.home) if options.report else str(error)
    except TuppenceError as error:
        code, message = 2 if isinstance(error, ConfigError) else 1, str(error)
    except KeyboardInterrupt:
        return
    else:
        if restart:
            environment = {
                name: value for name, value in (environment | restart.env).items() if value is not None
            }
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
        return
    with suppress(BrokenPipeError):
        print(message if options.report else f"error: {message}", file=report, flush=True)
    sys.exit(code)


def _run(home: Home, address: str | None) -> RestartRequest | None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    record = Record.of_this_process()
    record.write(home)
    # Everything that can be wrong is found here, before anything slow starts.
    settings = load_settings(home, home.config_path())
    registry = configured_tools(settings)
    load_checks(settings.config.refine.python)
    with closing(open_database(home.database)) as db:
        Transactions(db, settings.config.budget.caps).recover()
    record = _record_with_settings(settings, record)

    if address is None:
        os.environ.pop("RAY_AUTH_TOKEN", None)
    os.environ.update(QUIET if address else own_cluster_environment(home))
    # Ray reads some of its variables when it is imported.
    from tuppence.serve.process.cluster import Cluster

    stack = ExitStack()
    cluster, reaper = Cluster(stack.enter_context(serving(settings)), address), start_reaper()
    (empty := home.ray / "empty").mkdir(parents=True, exist_ok=True)
    os.environ[USER_FOLDER] = str(Path.cwd())
    try:
        # Ray puts the working folder on its workers' import path, where an agent's `yaml.py` would be run.
        with chdir(empty):
            cluster.connect()
        restore_user_home()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        cluster.deploy()
        record = replace(
            record,
            url=settings.config.server.url,
            ray_address=cluster.ray_address,
            dashboard_url=cluster.dashboard_url,
            metrics_url=cluster.metrics_url,
            own_cluster=address is None,
        )
        restart = asyncio.run(_serve(settings, registry, cluster, record))
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        descendants = psutil.Process().children(recursive=True)
        try:
            cluster.leave()
        finally:
            end_processes(process for process in descendants if process.pid != reaper.pid)
            reaper.communicate()
            stack.close()
    cluster.remove_logs()
    log.info("Stopped.")
    return restart


def _record_with_settings(settings: Settings, record: Record) -> Record:
    return replace(
        record,
        fingerprint=fingerprint(settings),
        warnings=[*settings.warnings],
        tiers={tier: [*names] for tier, names in settings.tiers.items()},
        config=str(settings.path or settings.home.default_config),
        config_problem=None,
    )


def _reload(
    settings: Settings, registry: Registry, cluster: "Cluster", record: Record
) -> tuple[Record, Settings | None]:
    record = replace(record, reloads=record.reloads + 1)
    try:
        new = reloaded(settings, record.fingerprint, registry)
    except ConfigError as error:
        log.warning("The old config stays: %s", error)
        return replace(record, config_problem=str(error)), None
    cluster.reload(new)
    log.info("The config was reloaded.")
    return _record_with_settings(new, record), new


async def _serve(
    settings: Settings, registry: Registry, cluster: "Cluster", record: Record
) -> RestartRequest | None:
    """Keep the actors running until told to stop, or idle for long enough."""
    from tuppence.actors.remote import SUPERVISOR, remote
    from tuppence.actors.supervisor import Supervisor
    from tuppence.serve.process.background import Background

    home, config = settings.home, settings.config.server
    supervisor = remote(Supervisor, SUPERVISOR, patience_s=0)
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    watch, hung_up = FileWatcher(Path(record.config)), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
    replace(record, ready=True).write(home)
    log.info("Ready at %s. Ray's dashboard is at %s.", record.url, record.dashboard_url)

    restart, spare_loops, background, ready_at = None, list[str](), Background(settings), time.monotonic()
    deploying = asyncio.create_task(_keep_engine_deployed(cluster)) if settings.vllm else None
    while not stop.is_set() and restart is None:
        await asyncio.to_thread(cluster.actors.ensure_running, spare_loops)
        if watch.has_changed() or hung_up.is_set():
            hung_up.clear()
            watch.mark_read()
            record, new = await asyncio.to_thread(_reload, settings, registry, cluster, record)
            if new:
                await background.reload(new)
            replace(record, ready=True).write(home)
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(5 * TICK_S):
                restart = await supervisor.restart_requested()
                spare_loops = await supervisor.spare_loops()
                idle_s = min((await supervisor.activity()).idle_s, time.monotonic() - ready_at)
                idle = idle_s > config.idle_exit_s and not background.has_work
                if idle and not record.is_kept(home) and await supervisor.close_if_idle():
                    stop.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), TICK_S)
    if deploying:
        deploying.cancel()
    record.write(home)
    with suppress(Unavailable, TimeoutError):
        await asyncio.wait_for(
            asyncio.gather(supervisor.drain(), background.drain()), config.drain_s + 5 * TICK_S
        )
    await background.stop()
    return restart


async def _keep_engine_deployed(cluster: "Cluster") -> None:
    while True:
        try:
            await asyncio.to_thread(cluster.deploy_engine_if_due)
        except Exception:
            # The other tiers go on without it.
            log.exception("The GPU engine could not be deployed.")
            await asyncio.sleep(ENGINE_RETRY_S)
        await asyncio.sleep(ENGINE_POLL_S)


if __name__ == "__main__":
    main()
