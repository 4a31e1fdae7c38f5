"""Servers that a test starts on loopback, in a folder of their own."""

import os
import socket
import subprocess
import time


def eventually(holds, what="", patience=90):
    """Returns the first true result. `what` is a text or a function, and is shown if none comes."""
    deadline = time.monotonic() + patience
    while not (result := holds()):
        assert time.monotonic() < deadline, what() if callable(what) else what
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Daemons:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH"))}
        self.processes = []

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(8)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def spawn(self, name, *command, **variables):
        """Starts a program, with its output in NAME.log. It is killed if the test dies."""
        with open(self.folder / f"{name}.log", "a") as log:
            self.processes.append(subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *map(str, command)], cwd=self.folder, env=self.env | variables,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log))
        return self.processes[-1]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def sh(self, script, cwd=None, **options):
        return subprocess.run(["bash", "-c", script], cwd=cwd or self.folder, env=self.env, text=True,
                              capture_output=True, timeout=280, **options)

    def ok(self, script, cwd=None, **options):
        """Returns what a script that must succeed prints, without the last line end."""
        done = self.sh(script, cwd, **options)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout.removesuffix("\n")
