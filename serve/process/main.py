"""The service's own process. It holds the home's lock, owns the actors, and ends them all when it goes."""

import argparse
import asyncio
import logging
import os
import resource
import signal
import sys
import threading
from contextlib import ExitStack, chdir, closing, suppress
from dataclasses import replace
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from tuppence.actors.environment import QUIET, USER_FOLDER, own_cluster_environment, restore_user_home
from tuppence.actors.settings_socket import LISTENER, LOG, SettingsSource, serving
from tuppence.config.home import Home
from tuppence.config.loader import config_error
from tuppence.config.network import proxy_variables
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError, TuppenceError
from tuppence.core.requests import RestartRequest
from tuppence.ledger.transactions import Transactions
from tuppence.serve.process.head import Head, forwards_logs, remove_folder
from tuppence.serve.process.reload import with_settings
from tuppence.service.logs import log_to_stderr
from tuppence.service.ports import cause_of, listen
from tuppence.service.processes import end_processes
from tuppence.service.reaper import slow_down, start_reaper
from tuppence.service.record import EXIT_ELSEWHERE, EXIT_LOCKED, Record, ServedElsewhere
from tuppence.service.variables import stand_ins
from tuppence.store.database import open_database, refuse_if_damaged
from tuppence.toolbox.catalogue import configured_tools
from tuppence.toolbox.worker.keeper import running_worker
from tuppence.tools.registry import Registry

log = logging.getLogger("tuppence")

_told_to_stop = threading.Event()

OPEN_FILES = (65_536, 10_240, 4096)
"""The first that the system allows."""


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
        with FileLock(home.lock, timeout=0.5), ExitStack() as stack:
            restart = _run(home, options.address, stack)
    except Timeout:
        code, message = EXIT_LOCKED, f"a service is already running for {home.path}"
    except ServedElsewhere as error:
        code, message = EXIT_ELSEWHERE, str(error.home) if options.report else str(error)
    except TuppenceError as error:
        code, message = 2 if isinstance(error, ConfigError) else 1, str(error)
    except KeyboardInterrupt:
        os._exit(0)
    else:
        if restart and not _told_to_stop.is_set():
            environment = {
                name: value for name, value in (environment | restart.env).items() if value is not None
            }
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
        os._exit(0)  # Python would wait for a thread that is still deploying to a cluster that has gone.
    with suppress(BrokenPipeError):
        print(message if options.report else f"error: {message}", file=report, flush=True)
    sys.exit(code)


def _run(home: Home, address: str | None, stack: ExitStack) -> RestartRequest | None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _allow_many_files()
    record = replace(Record.of_this_process(), variables=stand_ins(os.environ))
    record.write(home)
    # Everything that can be wrong is found here, before anything slow starts.
    settings = stack.enter_context(running_worker(load_settings(home, home.config_path())))
    registry = configured_tools(settings)
    refuse_if_damaged(home.database)
    with closing(open_database(home.database)) as db:
        Transactions(db, settings.config.budget.caps).recover()
    record = with_settings(record, settings)
    with serving(settings) as source:
        restart = _run_cluster(source, address, stack, registry, record)
    log.info("Stopped.")
    return restart


def _allow_many_files() -> None:
    """Each connection is a file, and many systems start a program with room for 1,024 or 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            break


def _listen(source: SettingsSource, stack: ExitStack) -> None:
    settings, server = source.settings, source.settings.config.server
    try:
        source.files[LISTENER] = stack.enter_context(listen(server.host, server.port)).fileno()
    except OSError as error:
        problem = f"{server.host}:{server.port}: {cause_of(error)}; free it, or set another in the config"
        raise config_error(settings.path, f"server.port: {problem}") from None


def _run_cluster(
    source: SettingsSource, address: str | None, stack: ExitStack, registry: Registry, record: Record
) -> RestartRequest | None:
    home = source.settings.home
    if address is None:
        _listen(source, stack)
        os.environ.pop("RAY_AUTH_TOKEN", None)
        if not forwards_logs(source.settings):
            source.files[LOG] = 2
    os.environ.update(QUIET if address else own_cluster_environment(home))
    os.environ[USER_FOLDER] = str(Path.cwd())
    (empty := home.ray / "empty").mkdir(parents=True, exist_ok=True)
    reaper, cluster = start_reaper(), None
    try:
        # Ray puts the working folder on its workers' import path, where an agent's `yaml.py` would be run.
        with chdir(empty):
            head = None if address else Head(source.settings, stack)
            # Imported only now: Ray reads some of its variables then, and meanwhile the cluster is starting.
            from tuppence.serve.process.cluster import Cluster
            from tuppence.serve.process.running import ClusterLost, RunningService, after_a_loss

            if head:
                head.wait()
            cluster = Cluster(source, head, address)
        if address:  # Only now, since the port may be held by the cluster's service, which is then used.
            _listen(source, stack)
        # Otherwise Serve would start a cluster of its own, if it were used after this one has been left.
        os.environ["RAY_ADDRESS"] = cluster.ray_address
        restore_user_home()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        record = replace(
            record,
            url=source.settings.config.server.url,
            ray_address=cluster.ray_address,
            dashboard_url=cluster.dashboard_url,
            metrics_url=cluster.metrics_url,
            own_cluster=address is None,
        )
        service = RunningService(cluster, registry, record)
        service.start()
        slow_down(reaper)
        try:
            # Not `asyncio.run`, which would wait for threads that a lost cluster never answers.
            restart = asyncio.new_event_loop().run_until_complete(service.run())
        except ClusterLost as error:
            log.error("%s, so the service starts afresh.", error)
            cluster = None
            return after_a_loss()
        finally:
            if service.stop.is_set():
                _told_to_stop.set()
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: _told_to_stop.set())
        descendants = psutil.Process().children(recursive=True)
        try:
            if cluster:
                cluster.leave()
        finally:
            stack.close()  # First, or the tools' worker would be replaced as it ends.
            end_processes(process for process in descendants if process.pid != reaper.pid)
            reaper.communicate()
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
    remove_folder(home.ray_logs)
    return restart


if __name__ == "__main__":
    main()
