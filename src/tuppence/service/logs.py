"""Logging for each of the service's processes. Logs name tasks, and never hold prompts or answers."""

import logging


def log_to_stderr() -> None:
    log, handler = logging.getLogger("tuppence"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.handlers = [handler]
    log.setLevel(logging.INFO)
    log.propagate = False
