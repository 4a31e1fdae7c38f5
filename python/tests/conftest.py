import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PROGRAM = Path(os.environ["FAIRFEED_BUILD"], "fairfeed")


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.process = None

    def start(self, *flags):
        log = self.folder.with_suffix(".log")
        with log.open("w") as file:
            command = [PROGRAM, "serve", "--queue", self.folder, "-j1", "--backoff=10ms", *flags]
            self.process = subprocess.Popen(command, stderr=file)
        eventually(lambda: "serving" in log.read_text())
        return log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def run(self, *words):
        return subprocess.check_output([PROGRAM, *words, "--queue", self.folder], text=True).strip()


@pytest.fixture
def server(tmp_path, monkeypatch):
    started = Server(tmp_path / ("long" * 30))
    for name in ("SERVER", "TOKEN", "TOKEN_FILE", "CACERT"):
        monkeypatch.delenv("FAIRFEED_" + name, raising=False)
    monkeypatch.setenv("FAIRFEED_QUEUE", str(started.folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    started.start()
    yield started
    started.kill()


@pytest.fixture
def python():
    """Starts a script, whose lines can be read as it prints them."""
    started = []

    def start(script):
        started.append(subprocess.Popen(
            [sys.executable, "-uc", textwrap.dedent(script)],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
