"""Declares the optional C. Without a compiler the install goes on without it."""

import sys
import sysconfig

from setuptools import Extension, setup

# One build with the stable ABI serves every later Python. Free-threaded builds have no such ABI.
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
else:
    setup(ext_modules=extensions, options={"bdist_wheel": {"py_limited_api": "cp311"}} if has_stable_abi else {})
