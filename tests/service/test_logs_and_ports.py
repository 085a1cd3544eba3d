import os
from contextlib import ExitStack

from tuppence.config import runtime_folder
from tuppence.service import logs
from tuppence.service.ports import claim_port, free_port


def test_a_long_log_keeps_its_end_and_its_writer_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_LOG_BYTES", 10)
    log = tmp_path / "service.log"
    with log.open("ab", buffering=0) as writer:
        writer.write(b"short")
        logs.rotate(log)
        writer.write(b" and then 0123456789")
        logs.rotate(log)
        writer.write(b"next")
    assert (log.read_text(), (tmp_path / "service.log.old").read_text()) == ("next", "0123456789")


def test_a_folder_of_logs_loses_its_oldest_files_and_an_open_one_is_only_emptied(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_FILES", 3)
    monkeypatch.setattr(logs, "MAX_FOLDER_BYTES", 100_000)
    for age, name in enumerate("edcba"):
        (tmp_path / name).write_bytes(os.urandom(200_000 if name == "a" else 10))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    with (tmp_path / "a").open("ab"):
        logs.trim_folder(tmp_path)
    assert {file.name: file.stat().st_size for file in tmp_path.iterdir()} == {"a": 0, "d": 10, "e": 10}


def test_a_claimed_port_goes_to_no_one_else_until_it_is_let_go():
    port = free_port()
    with ExitStack() as first, ExitStack() as second:
        assert claim_port(first, port) == port != claim_port(second, port)
        first.close()
        assert claim_port(second, port) == port


def test_a_killed_services_folder_is_removed_and_a_running_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime_folder, "runtime_folder", lambda: tmp_path)
    with runtime_folder.private_folder() as running:
        (left := tmp_path / "run-left").mkdir()
        for folder in (running, left):
            os.utime(folder, (0, 0))
        with runtime_folder.private_folder() as new:
            assert {*tmp_path.iterdir()} == {running, new}
