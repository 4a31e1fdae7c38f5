import sys

PIP = "env/bin/python -m pip --quiet --no-cache-dir --disable-pip-version-check"
# The two tests compile the same sources in different folders, so the second takes the first one's objects.
QUICKLY = "CFLAGS=-O0 CC='ccache gcc' CCACHE_BASEDIR=/ CCACHE_NOHASHDIR=1"
SCRIPT = """
import fairfeed
with fairfeed.FairExecutor(1, policy=fairfeed.partitioned("user")) as pool:
    pool.pause()
    for user in "aaabbb":
        pool.submit_as(user, print, user, end="")
    pool.resume()
"""


def test_pip_installs_from_git(sh, git_url):
    sh(f"{sys.executable} -m venv --system-site-packages --without-pip env")
    sh.elsewhere(f"{QUICKLY} {PIP} install --no-index --no-build-isolation git+{git_url}")
    (sh.folder / "use.py").write_text(SCRIPT)
    assert sh.elsewhere("env/bin/python use.py") == "ababab"


def test_a_wheel_from_the_source_archive_needs_nothing_and_is_typed(sh, git_url):
    sh(f"{sys.executable} -m venv --system-site-packages --without-pip env && git clone -q {git_url} source")
    sh("cd source && ../env/bin/python -c 'from setuptools import build_meta; build_meta.build_sdist(\"..\")'")
    sh.elsewhere(f"rm -rf source && {QUICKLY} {PIP} wheel --no-index --no-build-isolation fairfeed-*.tar.gz")
    sh(f"{sys.executable} -m venv bare && bare/bin/pip install --quiet --no-index fairfeed-*.whl")
    (sh.folder / "use.py").write_text(SCRIPT)
    assert sh.elsewhere("bare/bin/python use.py") == "ababab"

    (sh.folder / "typed.py").write_text(
        "import fairfeed\n"
        "@fairfeed.Queue().handler(retries=1)\n"
        "def double(number: int) -> int:\n"
        "    return 2 * number\n"
        "double.submit('two')\n"
        "reveal_type(fairfeed.FairExecutor().submit_as('ann', double, 2).result())\n"
    )
    found = sh.elsewhere(f"{sys.executable} -m mypy --strict --python-executable bare/bin/python typed.py || true")
    assert 'typed.py:5: error: Argument 1 to "submit"' in found
    assert 'Revealed type is "builtins.int"' in found
    assert "Found 1 error" in found
