"""The environment of Ray's processes, which must neither call out nor listen beyond this machine."""

import os
import site
import sys
from contextlib import suppress
from pathlib import Path

from tuppence.config.home import Home, stored_secret

USER_HOME, USER_FOLDER = "TUPPENCE_USER_HOME", "TUPPENCE_USER_FOLDER"

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_COLOR_PREFIX": "0",
    "RAY_DEDUP_LOGS": "0",  # Ray takes lines that differ only in a task's id for repeats.
    "RAY_SERVE_LOG_TO_STDERR": "0",
    # Each hand-over between threads delays a request, and no deployment here blocks its event loop.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
    # Otherwise Serve exports its metrics, and Ray lists its log files, ten times a second.
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "2000",
    "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",
    "GRPC_VERBOSITY": "ERROR",
}

# Ray's periodic chores, which suit a busy cluster, and would take a fifth of a core on an idle laptop.
UNHURRIED = {
    "RAY_raylet_report_resources_period_milliseconds": "2000",
    "RAY_raylet_check_gc_period_milliseconds": "2000",
    "RAY_raylet_check_for_unexpected_worker_disconnect_interval_ms": "2000",
    "RAY_gcs_pull_resource_loads_period_milliseconds": "10000",
    "RAY_kill_idle_workers_interval_ms": "5000",
    "RAY_object_manager_timer_freq_ms": "2000",
    "RAY_local_fs_monitor_interval_ms": "5000",
    "RAY_report_worker_backlog_interval_ms": "10000",
    "RAY_core_worker_internal_heartbeat_ms": "2000",
    "RAY_task_events_report_interval_ms": "5000",
    "RAY_ray_events_report_interval_ms": "5000",
    "RAY_metrics_report_interval_ms": "30000",
    "RAY_debug_dump_period_milliseconds": "300000",
    "RAY_event_stats": "0",
    "RAY_io_context_event_loop_lag_collection_interval_ms": "-1",
    "RAY_io_context_monitor_probe_interval_ms": "10000",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_CHECK_MAIN_THREAD_LIVENESS_INTERVAL_SECONDS": "2",
    "EVENT_AGENT_REPORT_INTERVAL_SECONDS": "2",
    "SCAN_EVENT_DIR_INTERVAL_SECONDS": "10",
    "METRICS_RECORD_INTERVAL_S": "60",
    "REPORTER_UPDATE_INTERVAL_MS": "20000",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
}


def own_cluster_environment(home: Home) -> dict[str, str]:
    """Variables for a cluster that Tuppence starts.

    Ray's dashboard asks cloud metadata addresses where it is, even with usage statistics off, unless its
    `HOME` holds a launcher's config. So Ray gets a `HOME` of its own, and tools get the real one back.
    """
    (home.ray / ".ray").mkdir(parents=True, exist_ok=True)
    (home.ray / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    stored_secret(home.ray_token)
    user_home = os.environ.get(USER_HOME) or str(Path.home())
    unhurried = {name: os.environ.get(name, value) for name, value in UNHURRIED.items()}
    return (
        QUIET
        | unhurried
        | {
            "HOME": str(home.ray),
            USER_HOME: user_home,
            # For vLLM's workers, which Ray starts, and which would otherwise download the model a second time.
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path(user_home, ".cache")),
            # Serve's controller calls a part of Ray that Ray warns about.
            "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS") or "ignore:This API is deprecated",
            # Some thirty processes, each with dozens of threads, would otherwise keep many half-empty heaps.
            "MALLOC_ARENA_MAX": os.environ.get("MALLOC_ARENA_MAX") or "2",
            "PYTHONNODEBUGRANGES": "1",  # Tracebacks name lines and not columns, for a megabyte a process.
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps the node on 127.0.0.1, on Linux too.
            # Ray would start a worker for each core before any is wanted, and then only so many at a time.
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_worker_maximum_startup_concurrency": "16",
            "RAY_worker_niceness": "0",  # At Ray's 15, any busy program starves the ledger.
            # When another program fills the memory, Ray would kill our actors, and offer them to the kernel first.
            "RAY_memory_monitor_refresh_ms": "0",
            "RAY_worker_oom_score_adjustment": "0",
            "RAY_ROTATION_MAX_BYTES": "5000000",
            "RAY_ROTATION_BACKUP_COUNT": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(home.ray_token),
            # For `ray job submit -- tuppence …`, whose command inherits these.
            "TUPPENCE_HOME": str(home.path),
            "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath))),
        }
    )


def restore_user_home() -> None:
    """Restore the user's `HOME` and the folder that the service was started in, for the operator's own code."""
    if folder := os.environ.get(USER_FOLDER):
        with suppress(OSError):
            os.chdir(folder)
    if user_home := os.environ.get(USER_HOME):
        os.environ["HOME"] = user_home
