"""Have Go build the library, and tag the wheel for every Python of this platform."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError


class BuildWithGo(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split("."))) + ".so"  # ctypes loads it, so it names no version of Python

    def build_extension(self, ext: Extension) -> None:
        if shutil.which("go") is None:
            raise PlatformError("building simdop needs Go and a C compiler, and go is not in PATH")
        library = Path(self.get_ext_fullpath(ext.name)).resolve()
        flags = ["-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"]
        environment = os.environ | {"CGO_ENABLED": "1"}
        subprocess.run(["go", "build", *flags, "-o", library, "./entry"], env=environment, check=True)
        library.with_suffix(".h").unlink()


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        _, _, platform = super().get_tag()
        return "py3", "none", platform


setup(
    ext_modules=[Extension("simdop.libsimdop", sources=[])],
    cmdclass={"build_ext": BuildWithGo, "bdist_wheel": WheelForAnyPython},
)
