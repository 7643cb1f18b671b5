"""The C extensions, as this Python built them."""

import sysconfig

import pytest


@pytest.mark.skipif(bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="it has no stable ABI")
@pytest.mark.parametrize("name", ["aioglob._fs._native", "aioglob._match._strings"])
def test_its_suffix_is_one_that_every_python_loads(name):
    assert pytest.importorskip(name).__file__.endswith(".abi3.so")
