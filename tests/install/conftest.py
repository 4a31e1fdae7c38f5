"""Each test installs fairfeed in a folder of its own, and uses it where the checkout cannot be seen."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["FAIRFEED_BUILD"])
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "FAIRFEED_BUILD")}


class Shell:
    source = SOURCE
    build = BUILD

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, script):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder, env=ENVIRONMENT, text=True, capture_output=True,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def elsewhere(self, script):
        """Where this account may make a mount namespace, the checkout and its build are hidden."""
        if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode != 0:
            return self(script)
        hide = "".join(f"mount -t tmpfs none {shlex.quote(str(folder))}; " for folder in (BUILD, SOURCE))
        return self(f"unshare -m bash -euo pipefail -c {shlex.quote(hide + script)}")

    def copy(self, *examples):
        for name in examples:
            shutil.copy(SOURCE / "examples" / name, self.folder)


@pytest.fixture
def sh(tmp_path):
    return Shell(tmp_path)


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """Of a repository that has the checkout's files as they stand."""
    folder = tmp_path_factory.mktemp("origin") / "fairfeed"
    shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("build", "node_modules", ".git", ".cache"))
    Shell(folder)("git init -qb main && git add . && git -c user.name=test -c user.email= commit -qm test")
    return folder.as_uri()
