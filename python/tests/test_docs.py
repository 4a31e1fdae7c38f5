import re
import subprocess
import sys
from pathlib import Path

from conftest import PROGRAM

import fairfeed

ROOT = Path(__file__).resolve().parents[2]


def examples_in(page):
    return re.findall(r"```python\n(.*?)```\s*(?:```text\n(.*?)```)?", page, re.DOTALL)


def test_each_example_prints_the_text_that_follows_it(server, python, tmp_path, monkeypatch):
    examples = examples_in((ROOT / "docs/python.md").read_text())
    assert examples
    monkeypatch.chdir(tmp_path)
    for script, shown in examples:
        if named := re.match(r"# (\w+\.py)\n", script):
            Path(named[1]).write_text(script)
        program = python(script)
        assert (program.communicate(timeout=60)[0], program.returncode) == (shown, 0), script


def test_the_manuals_worker_runs_the_manuals_handler(server, tmp_path):
    manual = (ROOT / "docs/python.md").read_text()
    (tmp_path / "tasks.py").write_text(re.search(r"```python\n(# tasks.py.*?)```", manual, re.DOTALL)[1])
    words = re.search(r"```sh\npython (.*)", manual)[1].split()
    queue = fairfeed.Queue()
    with subprocess.Popen([sys.executable, *words], cwd=tmp_path) as worker:
        try:
            job = queue.submit(payload='{"handler": "welcome", "args": ["ann"]}')
            assert queue.result(job, timeout=60) == "sent to ann"
        finally:
            worker.terminate()


def test_the_guide_for_applications_does_what_it_shows(server, python, tmp_path, monkeypatch):
    django, _, plain = (ROOT / "docs/tasks.md").read_text().partition("## Or start with plain functions")
    shop = "".join(file.read_text() for file in (ROOT / "examples/django/shop").glob("*.py"))
    assert [script in shop for script, _ in examples_in(django)] == [True, True]
    (module, _), *examples = examples_in(plain)
    monkeypatch.chdir(tmp_path)
    Path("jobs.py").write_text(module)
    with subprocess.Popen([sys.executable, *re.search("`python (.*?)`", plain)[1].split()]) as worker:
        try:
            for script, shown in examples:
                program = python(script)
                assert (program.communicate(timeout=60)[0], program.returncode) == (shown, 0), script
        finally:
            worker.terminate()


def test_every_public_name_is_documented():
    manual = (ROOT / "docs/python.md").read_text()
    assert [name for name in fairfeed.__all__ if name not in manual or not getattr(fairfeed, name).__doc__] == []
    assert subprocess.check_output([PROGRAM, "--version"], text=True) == f"fairfeed {fairfeed.__version__}\n"
