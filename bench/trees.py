"""Seeded trees to measure on."""

import os
import random
import subprocess

WORDS = ["api", "auth", "cache", "core", "db", "event", "graph", "io", "model", "net", "queue", "store", "ui", "util"]
EXTENSIONS = ["c"] * 8 + ["h"] * 5 + ["py"] * 3 + ["ts", "md", "json", "o"]


def git_init(root):
    root.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return root


def touch_all(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        os.close(os.open(f"{folder}/{name}", os.O_CREAT, 0o644))


def monorepo(root, files):
    """About 15 files a folder, with nested ignore files, ignored output, and a few tracked files that match a rule."""
    chance = random.Random(0)
    git_init(root)
    (root / ".gitignore").write_text("*.o\n*.tmp\nout/\nnode_modules/\n/coverage\n")
    touch_all(root / "kernel/sched", [f"{word}.c" for word in WORDS])
    for number in range(files // 15):
        package = root / f"group{number // 1000}/package{number // 50}"
        folder = package.joinpath(*chance.choices(WORDS, k=chance.randint(0, 1)), f"{chance.choice(WORDS)}{number}")
        names = [f"{chance.choice(WORDS)}_{n}.{chance.choice(EXTENSIONS)}" for n in range(15)]
        touch_all(folder / "out" if number % 40 == 39 else folder, names + ["lib.rs"] * (number % 130 == 0))
        if number % 50 == 0:
            (package / ".gitignore").write_text("*_1.json\n!core_*.o\n")
    subprocess.run(["git", "add", "."], cwd=root, check=True)
    subprocess.run(["git", "add", "-f", "group0/package0"], cwd=root, check=True)
    return root


def shared_monorepo(scratch, files):
    """A monorepo that several sections of one run use."""
    root = scratch / f"monorepo-{files}"
    return root if root.exists() else monorepo(root, files)


def small_project(root):
    """A repository of 141 files, with two that end in `.json` at its top."""
    git_init(root)
    (root / ".gitignore").write_text("node_modules/\ndist/\n*.log\n.env\ncoverage/\n")
    touch_all(root, ["package.json", "tsconfig.json", "README.md", "LICENSE", "Makefile", "index.ts"])
    touch_all(root / "docs", [f"{word}.md" for word in WORDS[:8]])
    for word in WORDS:
        touch_all(root / "src" / word, [f"{word}_{number}.ts" for number in range(9)])
    subprocess.run(["git", "add", "."], cwd=root, check=True)
    return root


def with_packages(root, folders=16_000):
    """A monorepo of 3,000 files beside a `node_modules` that is laid out as pnpm does, with 20 folders a package."""
    monorepo(root, 3000)
    for number in range(folders // 20):
        package = root / f"node_modules/.pnpm/dep{number}@1.0.0/node_modules/dep{number}"
        touch_all(package, ["package.json", "index.js", "README.md"])
        for word in WORDS:
            touch_all(package / "dist" / word, [f"{word}.{ending}" for ending in ("js", "js.map", "d.ts", "test.js")])
        touch_all(package / "types/esm", ["index.d.ts"])
        (root / f"node_modules/dep{number}").symlink_to(package.relative_to(root / "node_modules"))
    return root
