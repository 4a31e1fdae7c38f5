import re
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM

import fairfeed

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_each_example_prints_the_text_that_follows_it(page, server, python):
    examples = re.findall(r"```python\n(.*?)```\s*(?:```text\n(.*?)```)?", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    for script, shown in examples:
        program = python(script)
        assert (program.communicate(timeout=60)[0], program.returncode) == (shown, 0), script


def test_every_public_name_is_documented():
    manual = (ROOT / "docs/python.md").read_text()
    assert [name for name in fairfeed.__all__ if name not in manual or not getattr(fairfeed, name).__doc__] == []
    assert subprocess.check_output([PROGRAM, "--version"], text=True) == f"fairfeed {fairfeed.__version__}\n"
