"""Runs `ray start`, and stays as the parent of Ray's processes, so that they remain the service's descendants."""

import os
import sys
import threading
from contextlib import suppress

import psutil

POLL_S = 0.1


def _end_client_server(has_started: threading.Event) -> None:
    """`ray start` has no option to leave out the server for `ray://` addresses, which nothing here uses."""
    is_last = False
    while not is_last:
        is_last = has_started.wait(POLL_S)
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if "ray.util.client.server" in child.cmdline():
                    child.kill()
                    child.wait()
                    return


def main() -> None:
    report = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    # Ray's command line would load all of Serve for its `serve` command, and does without if that fails.
    sys.modules["ray.serve.scripts"] = None  # type: ignore[assignment]
    from ray.scripts.scripts import cli

    has_started = threading.Event()
    ender = threading.Thread(target=_end_client_server, args=(has_started,), daemon=True)
    ender.start()
    cli.main(["start", *sys.argv[1:]], standalone_mode=False)
    has_started.set()
    ender.join()
    os.dup2(report, 1)
    os.execv("/bin/sh", ["sh", "-c", "echo started; read -r _", "tuppence-ray"])  # A shell takes no memory.


if __name__ == "__main__":
    main()
