import pytest

PROJECT = "cmake_minimum_required(VERSION 3.22)\nproject(consumer CXX)\n"
SERVED = "export FAIRFEED_QUEUE=queue.d; prefix/bin/fairfeed serve -j0 2>log >&2 & trap 'kill $!; wait' EXIT; "
SERVED += "until grep -qs serving log; do sleep 0.05; done; "
HANDLED = "done: it exited with 0\nfailed: there is nothing to resize\n"


def program(name, library):
    return f"add_executable({name} {name}.cpp)\ntarget_link_libraries({name} PRIVATE fairfeed::{library})\n"


@pytest.fixture
def installed(sh):
    sh(f"cmake --install '{sh.build}' --prefix first && mv first prefix")
    sh.copy("connections.cpp", "queue.cpp", "worker.cpp")
    return sh


def test_find_package(installed):
    sh = installed
    programs = program("connections", "scheduler") + program("queue", "client") + program("worker", "worker")
    (sh.folder / "CMakeLists.txt").write_text(PROJECT + "find_package(fairfeed 0.1 REQUIRED)\n" + programs)
    sh.elsewhere("cmake -S . -B out -G Ninja -DCMAKE_PREFIX_PATH=$PWD/prefix && cmake --build out")
    assert sh.elsewhere("out/connections") == sh(f"'{sh.build}/example-connections'") != ""
    assert sh.elsewhere(SERVED + "out/queue") == HANDLED


def test_pkg_config(installed):
    sh = installed
    for name, package in (("connections", "fairfeed"), ("queue", "fairfeed-client"), ("worker", "fairfeed-worker")):
        flags = f"$(PKG_CONFIG_PATH=$(dirname $(find prefix -name fairfeed.pc)) pkg-config --cflags --libs {package})"
        sh.elsewhere(f"g++ {name}.cpp {flags} -o {name}")
    (sh.folder / "later.cpp").write_text("#include <fairfeed/scheduler.h>\nstatic_assert(__cplusplus > 202002);\n")
    for compiler in ("g++", "clang++"):
        sh.elsewhere(f"{compiler} -std=c++2b -fsyntax-only later.cpp {flags.replace(' --libs', '')}")
    assert sh.elsewhere("./connections") == sh(f"'{sh.build}/example-connections'") != ""
    assert sh.elsewhere(SERVED + "./queue") == HANDLED


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_fetch_content_needs_only_the_compiler(sh, git_url, compiler):
    sh.copy("connections.cpp")
    (sh.folder / "CMakeLists.txt").write_text(
        PROJECT
        + "include(FetchContent)\n"
        + f"FetchContent_Declare(fairfeed GIT_REPOSITORY {git_url} GIT_TAG main)\n"
        + "FetchContent_MakeAvailable(fairfeed)\n"
        + program("connections", "scheduler")
    )
    nothing_to_find = " ".join(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("PACKAGE", "LIBRARY", "INCLUDE"))
    sh.elsewhere(
        f"cmake -S . -B out -G Ninja -DCMAKE_CXX_COMPILER={compiler} -DFAIRFEED_WERROR=ON "
        f"-DCMAKE_FIND_ROOT_PATH=$PWD/nothing {nothing_to_find} && cmake --build out"
    )
    assert sh.elsewhere("out/connections") == sh(f"'{sh.build}/example-connections'") != ""
