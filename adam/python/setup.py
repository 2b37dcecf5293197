"""Have Go build the library, and the C compiler the native module, for every Python from 3.10 on."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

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
        if fullname.endswith("libsimdop"):  # ctypes loads it, so it names no version of Python
            return str(Path(*fullname.split("."))) + ".so"
        return super().get_ext_filename(fullname)

    def build_extension(self, ext: Extension) -> None:
        if ext is not LIBRARY:
            super().build_extension(ext)
            return
        if shutil.which("go") is None:
            raise PlatformError("building simdop needs Go and a C compiler, and go is not in PATH")
        library = Path(self.get_ext_fullpath(ext.name)).resolve()
        flags = ["-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"]
        environment = os.environ | {"CGO_ENABLED": "1"}
        subprocess.run(["go", "build", *flags, "-o", library, "./entry"], env=environment, check=True)
        library.with_suffix(".h").unlink()


setup(
    ext_modules=[LIBRARY, WALK],
    cmdclass={"build_ext": BuildWithGo},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
