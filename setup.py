"""Declares the optional C. Without a compiler the install goes on without it."""

import os
import sys
import sysconfig

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildForEveryPython(build_ext):
    """Gives the C the one suffix that all Pythons load. From 3.15 on, the default also names the platform."""

    def get_ext_filename(self, fullname):
        """The path of a built module."""
        return os.path.join(*fullname.split(".")) + ".abi3.so"


# One build with the stable ABI serves every later Python. Free-threaded builds cannot load it.
has_stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")

extensions = [
    Extension(
        name,
        [f"src/{name.replace('.', '/')}.c"],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if has_stable_abi else [],
        py_limited_api=has_stable_abi,
        optional=True,
    )
    for name in ("aioglob._fs._native", "aioglob._match._strings")
]

if sys.platform == "win32":
    setup()  # The C reader makes POSIX calls.
elif has_stable_abi:
    setup(
        ext_modules=extensions,
        cmdclass={"build_ext": BuildForEveryPython},
        options={"bdist_wheel": {"py_limited_api": "cp311"}},
    )
else:
    setup(ext_modules=extensions)
