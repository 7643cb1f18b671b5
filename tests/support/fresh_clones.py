"""A made-up pnpm monorepo, as it is just after `git clone`, an install and a build."""

import os
import time

from support.helpers import make, repo

PACKAGES = [
    *(f"packages/ui{number:02}" for number in range(30)),
    *(f"playground/demo{number:02}" for number in range(60)),
]
TRACKED = sorted(
    [
        ".env.example",
        ".gitignore",
        "README.md",
        "apps/web/package.json",
        "apps/web/src/main.ts",
        "package.json",
        "src/env.ts",
        "src/lib/util.ts",
        *(f"{package}/package.json" for package in PACKAGES),
    ]
)
STORE = "node_modules/.pnpm/check@4.1.0/node_modules/check"
INSTALLED = [f"{STORE}/{name}" for name in ("package.json", "env.js", "index.d.ts", "test/check.test.ts")]
BUILT = [".env", ".env.local", "apps/web/dist/a.js", *(f"lib/made{number:02}.ts" for number in range(60))]
SAMPLES = ["src/env.ts", "apps/web/src/main.ts", "packages/ui07/package.json", *INSTALLED, *BUILT[:4]]
"""Some files of each kind."""
CLONED_AGO = 3600


def written_at(root, files, start, step=0.001):
    """Date some files as if they had been written one after the other."""
    for number, file in enumerate(files):
        os.utime(root / file, (0, start + number * step))


def fresh_clone(root, more_folders=0):
    """`more_folders` go into the packages."""
    rules = "node_modules\ndist\n/lib\n.env*\n!.env.example\n"
    repo(root, *TRACKED, {".gitignore": rules}, tracked=TRACKED)
    written_at(root, TRACKED, time.time() - CLONED_AGO)
    links = {
        "node_modules/check": STORE.removeprefix("node_modules/"),
        "apps/web/node_modules/check": f"../../../{STORE}",
    }
    filler = [f"node_modules/.pnpm/dep{number}@1.0.0/" for number in range(more_folders)]
    return make(root, *INSTALLED, *BUILT, *filler, links=links)
