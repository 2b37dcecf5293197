"""Have Go build the library, and the C compiler the native module, for every Python from 3.10 on."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist
from setuptools.errors import PlatformError

# The root of the Go module. A source package has its own copy of the parts that the library is built from.
COPY = "go"
MODULE = Path(COPY if Path(COPY).is_dir() else "../..")
ENTRY = "./adam/python/entry"
PARTS = ["simd", "adam/half", "adam/internal", ENTRY]

LIBRARY = Extension("simdop.libsimdop", sources=[])
WALK = Extension(
    "simdop._walk",
    sources=sorted(map(str, Path("walk").glob("*.c"))),
    depends=[*map(str, Path("walk").glob("*.h")), "entry/entry.h"],
    extra_compile_args=["-O2", "-fvisibility=hidden"],
    py_limited_api=True,
)


class BuildWithGo(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        """Name no version or platform, as Python 3.15 would. Earlier ones would not find such a file."""
        name = str(Path(*fullname.split(".")))
        if fullname.endswith("libsimdop"):  # which ctypes loads
            return name + ".so"
        return name + (".pyd" if os.name == "nt" else ".abi3.so")

    def build_extension(self, ext: Extension) -> None:
        if ext is not LIBRARY:
            super().build_extension(ext)
            return
        if shutil.which("go") is None:
            raise PlatformError("building simdop needs Go and a C compiler, and go is not in PATH")
        library = Path(self.get_ext_fullpath(ext.name)).resolve()
        flags = ["-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"]
        go("build", *flags, "-o", str(library), ENTRY)
        library.with_suffix(".h").unlink()
        library.with_name("NOTICE").write_text(notice())


def go(*arguments: str) -> str:
    environment = os.environ | {"CGO_ENABLED": "1", "GOWORK": "off"}
    return subprocess.check_output(["go", *arguments], cwd=MODULE, env=environment, text=True)


def notice() -> str:
    """Return the licences of the modules that the library holds. That of golang.org/x/sys is also Go's own."""
    listing = go("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", ENTRY)
    text = "libsimdop.so holds Go's runtime, whose licence is that of golang.org/x/sys, and these modules.\n"
    for line in sorted(set(listing.splitlines())):
        name, folder = line.split(" ", 1)
        text += f"\n== {name} ==\n\n{Path(folder, 'LICENSE').read_text()}"
    return text


class SourceWithGo(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        left_out = shutil.ignore_patterns("*_test.go", "testdata", "_asm")
        for part in PARTS:
            shutil.copytree(MODULE / part, Path(base_dir, COPY, part), ignore=left_out)
        for name in ("go.mod", "go.sum"):
            shutil.copy(MODULE / name, Path(base_dir, COPY))


setup(
    ext_modules=[LIBRARY, WALK],
    cmdclass={"build_ext": BuildWithGo, "sdist": SourceWithGo},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
