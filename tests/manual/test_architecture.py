"""Keeps what docs/architecture.md says of the source true."""

import re

from support.helpers import PROJECT

SOURCE = PROJECT / "src/aioglob"
PAGE = (PROJECT / "docs/architecture.md").read_text("utf-8")


def test_every_file_that_the_page_names_exists():
    names = set(re.findall(r"`([\w/]+\.py|_[\w/]+/)`", PAGE)) - {"/a.py"}
    assert len(names) > 40
    missing = [name for name in names if not (SOURCE / name).exists() and not (SOURCE / "_watch" / name).exists()]
    assert missing == []


def test_every_method_that_the_page_names_exists():
    source = "".join(file.read_text("utf-8") for file in SOURCE.rglob("*.py"))
    methods = re.findall(r"`([A-Z]\w+)\.(\w+)`", PAGE)
    assert len(methods) > 8
    for class_name, method in methods:
        body = re.search(rf"^class {class_name}\b.*\n(?:(?: .*)?\n)+", source, re.MULTILINE)[0]
        assert f"def {method}(" in body


def test_only_two_places_ask_which_system_they_run_on():
    asking = [
        file.relative_to(SOURCE).as_posix()
        for file in SOURCE.rglob("*.py")
        if re.search(r"sys\.platform|os\.name|IS_WINDOWS", file.read_text("utf-8"))
    ]
    assert [name for name in asking if not name.startswith("_fs/")] == ["_cli/system.py"]
