"""Seeded repositories and patterns, for the tests that compare one way of asking with another."""

from support.helpers import git, repo

FOLDERS = ["a", "b", "out", "data", "keep", "node_modules", "env"]
FILES = [".env", "x.js", "y.log"]
RULES = ["out/", ".env", "*.log", "b/b/", "data/*", "!data/keep/", "**/data/**", "!keep/", "!*.js", "a/*\n!a/*/"]


def random_project(root, chance):
    """A repository with lists of what to show, a submodule, an environment, and tracked files that rules hide."""

    def somewhere(name, depth):
        return "/".join([*chance.choices(FOLDERS, k=chance.randint(0, depth)), name])

    paths = sorted({somewhere(chance.choice(FILES), 4) for _ in range(150)})
    rules = {".gitignore": "\n".join(chance.sample(RULES, 5)), somewhere("keep/.gitignore", 1): "*\n!*.js"}
    submodule = somewhere("b", 1)
    outside = [path for path in paths if not path.startswith(f"{submodule}/")]
    repo(root, rules, *paths, somewhere("env/pyvenv.cfg", 1), tracked=chance.sample(outside, 8))
    repo(root / submodule, {".gitignore": chance.choice(RULES)}, "y.log", "out/x.js", tracked=["y.log"])
    git(root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{submodule}")


def random_pattern(chance, last_segments):
    folders = chance.choices([*FOLDERS, "*", "**", "**", "**"], k=chance.randint(0, 3))
    return "/".join([*folders, chance.choice(last_segments)])
