"""The process that holds the model, started as `python -m tuppence.local.embedded.worker LIFELINE_FD`.

mistralrs keeps the GIL for the whole of a load and cannot be interrupted while it reads a prompt,
so it runs apart from the event loop that has to stay responsive.
"""

import os
import signal
import sys
import threading

from tuppence.core.calls import Loading
from tuppence.local.embedded.download import locate
from tuppence.local.embedded.model import LoadedModel
from tuppence.local.embedded.wire import EngineError, Frame, Generate, Load, Ready, decode, encode


def die_with_parent(lifeline_fd: int) -> None:
    """Kill this process group once the parent's end of the pipe closes, however the parent ended.

    The guard is a process because a thread would wait for the GIL until a load had finished.
    """
    if os.fork() == 0:
        os.closerange(0, 3)
        os.read(lifeline_fd, 1)
        os.killpg(0, signal.SIGKILL)


def main() -> None:
    die_with_parent(int(sys.argv[1]))
    # Libraries print to standard output, so frames get a copy of it and the original joins the log.
    frames = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sending = threading.Lock()

    def send(frame: Frame) -> None:
        with sending:
            frames.write(encode(frame))
            frames.flush()

    load = decode(sys.stdin.buffer.readline())
    assert isinstance(load, Load)
    try:
        folder = locate(load.model, send)
        send(Loading(f"Loading {load.model}"))
        model = LoadedModel(folder, load, send)
    except EngineError as error:
        send(error)
        return
    send(Ready())
    for line in sys.stdin.buffer:
        request = decode(line)
        assert isinstance(request, Generate)
        try:
            send(model.generate(request, send))
        except EngineError as error:
            send(error)


if __name__ == "__main__":
    main()
