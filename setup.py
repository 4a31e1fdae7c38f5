"""Builds fairfeed._core, with a compiler alone. pyproject.toml describes the package."""

import re
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import setup

PARTS = ["python/native", "src/core", "src/library", "src/sim"]
VERSION = re.findall(r"project\(fairfeed VERSION (\S+)", Path("CMakeLists.txt").read_text())[0]


class BuildByPart(build_ext):
    """Each part is compiled as one file, which is quicker to build and to run."""

    def build_extension(self, extension: Pybind11Extension) -> None:
        extension.sources = []
        for part in map(Path, PARTS):
            whole = Path(self.build_temp, part.name + ".cpp")
            whole.parent.mkdir(parents=True, exist_ok=True)
            whole.write_text("".join(f'#include "{file.resolve()}"\n' for file in sorted(part.glob("*.cpp"))))
            extension.sources.append(str(whole))
        super().build_extension(extension)


ParallelCompile().install()
setup(
    version=VERSION,
    cmdclass={"build_ext": BuildByPart},
    ext_modules=[
        Pybind11Extension(
            "fairfeed._core",
            [],
            cxx_std=20,
            include_dirs=["include", "src"],
            define_macros=[("FAIRFEED_VERSION", f'"{VERSION}"')],
            extra_compile_args=["-fno-tree-slp-vectorize"],
        )
    ],
)
