import os

import pytest
from ours import MACHINE, Ours


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: needs what `./dev clusters` installs, and runs only there")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("FAIRFEED_CLUSTERS"):
        pytest.skip("only `./dev clusters` runs it")


@pytest.fixture
def ours(tmp_path):
    with Ours(tmp_path, MACHINE + " --has gpus=2") as server:
        yield server
