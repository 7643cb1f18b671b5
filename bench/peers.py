"""The other ways to list `**/*.ext`, as far as they are installed. An empty extension means every file."""

import json
import shutil
import subprocess
from functools import partial
from importlib.util import find_spec

import bracex

from bench.measure import PROJECT, command, probe

FD = shutil.which("fd") or shutil.which("fdfind")
TINYGLOBBY = """
const {glob} = require("tinyglobby"), [cwd, pattern] = process.argv.slice(1), began = performance.now();
glob(pattern, {cwd, dot: true, ignore: ["**/.git/**"]})
  .then(paths => console.log(JSON.stringify([(performance.now() - began) / 1000, paths])));
"""


def name_glob(extension):
    return f"*.{extension}" if extension else "*"


def fd_words(glob):
    return [FD, "-H", "-E", ".git", "-tf", "-g", f"**/{glob}"]


def fd(tree, glob):
    return {"fd": command(tree, *fd_words(glob))} if FD else {}


def programs(tree, glob):
    found = fd(tree, glob)
    if shutil.which("rg"):
        found["rg"] = command(tree, "rg", "--files", *(["-g", glob] if glob != "*" else []))
    return found | git(tree, glob)


def git(tree, glob):
    """It ignores case, as aioglob does by default."""
    listing = ["git", "-c", "core.quotePath=false", "ls-files", "-co", "--exclude-standard"]
    specs = [f":(glob,icase)**/{each}" for each in bracex.expand(glob)]
    return {"git": command(tree, *listing, *specs)} if (tree / ".git").exists() else {}


def libraries(tree, glob):
    modules = {"wcmatch": "wcmatch", "stdlib glob": "glob", "rignore": "rignore", "vexy-glob": "vexy_glob"}
    found = {
        name: partial(probe, f"with_{module}", tree, glob) for name, module in modules.items() if find_spec(module)
    }
    if (PROJECT / "bench/node_modules/tinyglobby").exists():
        words = ["node", "-e", TINYGLOBBY, tree, f"**/{glob}"]
        found["tinyglobby"] = lambda: json.loads(subprocess.check_output(words, cwd=PROJECT / "bench"))
    return found
