"""Checking that a port is free, and finding one that is."""

import os
import socket
from itertools import count

SPARE_PORTS = range(20_000, 32_768)
"""Above Ray's workers' ports, and below those that the system hands out, one of which Ray may take as it starts."""
_tries = count(os.getpid() * 101)


def port_problem(host: str, port: int) -> str | None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        return os.strerror(error.errno).lower() if error.errno and error.errno > 0 else str(error)
    return None


def free_port() -> int:
    """A different port on each call."""
    ports = (SPARE_PORTS[next(_tries) % len(SPARE_PORTS)] for _ in SPARE_PORTS)
    return next(port for port in ports if port_problem("127.0.0.1", port) is None)
