"""`Scanner.nearest` finds a file by a name that is nearly right."""

import math
import random

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import in_time, make, make_wide, repo, settled

import aioglob
from aioglob._match.likeness import Wanted
from aioglob._match.names import compose
from aioglob._match.nearness import Scorer, worth_offering

pytestmark = pytest.mark.anyio

FILES = [
    "Makefile",
    ".gitattributes",
    "docs/résumé.md",
    "kernel/fork.c",
    "kernel/work.c",
    "kernel/sched/core.c",
    "net/core.c",
    "net/wireguard/device.c",
    "usb/device.c",
    "src/mcp-client.ts",
    "src/mcp-client.test.ts",
    "src/UserProfileCard.tsx",
    "src/io.py",
]


def relatives(result):
    return [match.relative for match in result]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("frk.c", "kernel/fork.c"),
        ("fokr.c", "kernel/fork.c"),
        ("forrk.c", "kernel/fork.c"),
        ("fork.py", "kernel/fork.c"),
        ("fork", "kernel/fork.c"),
        ("forkc", "kernel/fork.c"),
        ("io.typescript", "src/io.py"),
        ("makefil", "Makefile"),
        ("gitattributes", ".gitattributes"),
        ("re\u0301sume\u0301.txt", "docs/résumé.md"),
        ("mcpClient.ts", "src/mcp-client.ts"),
        ("MCP_CLIENT.js", "src/mcp-client.ts"),
        ("client mcp", "src/mcp-client.ts"),
        ("mcp client test", "src/mcp-client.test.ts"),
        ("user_profile_card.py", "src/UserProfileCard.tsx"),
        ("card user", "src/UserProfileCard.tsx"),
        ("profile", "src/UserProfileCard.tsx"),
        ("sched core", "kernel/sched/core.c"),
        ("sched/core.h", "kernel/sched/core.c"),
        ("wiregard\\devce.c", "net/wireguard/device.c"),
        ("wireguard devce", "net/wireguard/device.c"),
        ("device.c", "usb/device.c"),
    ],
)
def test_the_right_file_comes_first(root, scanner, text, expected):
    assert scanner(make(root, *FILES)).nearest_sync(text)[0].relative == expected


PICKED_FROM = [
    "src/authorize.py",
    "src/oauth2_flow.py",
    "src/__init__.py",
    "node/pluginContainer.ts",
    "node/vitePluginLegacy.ts",
    "node/optimizer/index.ts",
    "node/optimizer/scan.ts",
    "node/index.ts",
    "ui/Checkout/Cart.tsx",
    "ui/Checkout/index.tsx",
    "ui/db/index.tsx",
    "ui/demo.client.vue",
    "ui/demo.vue",
    "ui/touch-icon-to-go.png",
    "app/build.gradle.kts",
    "build.sh",
    "built.gradle",
    "docs/Résumé.md",
    "docs/Cafe\u0301 cre\u0300me.txt",
    "docs/Łódź Straße.txt",
    "docs/年度報告書.docx",
    "docs/API仕様書.md",
    "docs/รายงานประจำปี.pdf",
    "docs/회의록_초안.txt",
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a", ["docs/API仕様書.md", "src/authorize.py"]),
        ("auth", ["src/authorize.py", "src/oauth2_flow.py"]),
        ("_", ["src/__init__.py"]),
        ("ntain", ["node/pluginContainer.ts"]),
        ("n-t", ["ui/touch-icon-to-go.png"]),
        ("demo.clien", ["ui/demo.client.vue", "ui/demo.vue"]),
        ("plugcont", ["node/pluginContainer.ts"]),
        ("plugleg", ["node/vitePluginLegacy.ts"]),
        ("plugin co", ["node/pluginContainer.ts"]),
        ("optimizer/ind", ["node/optimizer/index.ts", "ui/Checkout/index.tsx", "node/index.ts", "ui/db/index.tsx"]),
        ("opt/i", ["node/optimizer/index.ts", "ui/Checkout/index.tsx", "node/index.ts", "ui/db/index.tsx"]),
        ("optimizer ind", ["node/optimizer/index.ts"]),
        ("optimizer/", ["node/optimizer/index.ts", "node/optimizer/scan.ts"]),
        ("Checkout", ["ui/Checkout/index.tsx", "ui/Checkout/Cart.tsx"]),
        ("check", ["ui/Checkout/index.tsx"]),
        ("db.tsx", ["ui/db/index.tsx"]),
        ("build.gradle", ["app/build.gradle.kts", "build.sh", "built.gradle"]),
        ("resume", ["docs/Résumé.md"]),
        ("creme", ["docs/Cafe\u0301 cre\u0300me.txt"]),
        ("CAFÉ", ["docs/Cafe\u0301 cre\u0300me.txt"]),
        ("lodz strasse", ["docs/Łódź Straße.txt"]),
        ("報告", ["docs/年度報告書.docx"]),
        ("書", ["docs/API仕様書.md", "docs/年度報告書.docx"]),
        ("報告\u3000年度", ["docs/年度報告書.docx"]),
        ("ประจำ", ["docs/รายงานประจำปี.pdf"]),
        ("ปู", []),
        ("초안", ["docs/회의록_초안.txt"]),
    ],
)
def test_what_is_typed_into_a_file_picker(root, scanner, text, expected):
    found = relatives(scanner(make(root, *PICKED_FROM)).nearest_sync(text))
    assert list(map(compose, found)) == list(map(compose, expected))


def test_the_name_of_the_root_counts_for_nothing(base, scanner):
    make(base, "checkout/index.ts", "checkout/cart.ts")
    assert relatives(scanner(base).within("checkout").nearest_sync("checkout")) == []


def test_names_that_are_only_counted_change_no_answer(base, scanner, monkeypatch):
    chance = random.Random(3)
    words = ["map", "main", "ma", "format", "index", "Mail", "é", "x"]
    files = {
        f"{chance.choice(words)}/d{chance.randrange(60)}/"
        + chance.choice("-_.").join(chance.sample(words, chance.randint(1, 3))).lower()
        + chance.choice([".c", ".map"])
        for _ in range(400)
    }
    shared = scanner(make(base, *files), cache=False, workers=1)
    texts = ["m", "ma", "mai", "orm", "map", "_ma", "p.c", "main.m", "index", "mail/m", "x ma", "e"]
    likeness, scored = Scorer.likeness, []
    monkeypatch.setattr(Scorer, "likeness", lambda self, at, name: scored.append(name) or likeness(self, at, name))

    def answers():
        scored.clear()
        return [(relatives(result), result.total) for result in (shared.nearest_sync(text, 3) for text in texts)]

    with_ceilings, scored_with_ceilings = answers(), len(scored)
    monkeypatch.setattr(Wanted, "ceiling", lambda *_: math.inf)
    assert answers() == with_ceilings
    assert len(scored) > scored_with_ceilings


@pytest.mark.parametrize("text", ["", " ", "/", "...", "*", "quokka.c", "x.ts", "purple core", "z" * 100_000])
def test_nothing_alike_gives_nothing(base, scanner, text):
    result = scanner(make(base, *FILES)).nearest_sync(text)
    assert (list(result), result.total, result.complete) == ([], 0, True)


async def test_the_limit_and_the_total(base, scanner):
    shared = scanner(make(base, *(f"d{number:02}/util.py" for number in range(30)), "other.py"))
    result = await shared.nearest("utl.py")
    assert relatives(result) == [f"d{number:02}/util.py" for number in range(10)]
    assert (result.total, result.truncated) == (30, True)
    assert (await shared.nearest("utl.py", limit=30)).complete
    assert len(await shared.nearest("utl.py", 0)) == 0


def test_one_name_does_not_crowd_out_its_equals(base, scanner):
    shared = scanner(make(base, "a/core.c", "b/core.c", "c/core.c", "d/e/core.h"))
    assert relatives(shared.nearest_sync("core.py", 2)) == ["a/core.c", "d/e/core.h"]
    assert relatives(shared.nearest_sync("core.c", 3)) == ["a/core.c", "b/core.c", "c/core.c"]


def test_whole_words_are_not_crowded_out_by_copies_of_a_near_name(base, scanner):
    shared = scanner(make(base, "a/converter/", "b/converter/", "c/converter/", "retrofit-converters/"))
    assert relatives(shared.nearest_sync("converters", 2, kind="dir")) == ["a/converter", "retrofit-converters"]


def test_only_visible_files_are_offered_or_counted(base, scanner):
    folders = ("src", "out", "vault", "private", "node_modules", "tracked", "../outside")
    rules = {".gitignore": "out\ntracked", ".mcpignore": "private"}
    files = [f"{folder}/report.txt" for folder in folders]
    root = repo(base / "root", rules, *files, tracked=["tracked/report.txt"], links={"exit": "../outside"})
    shared = scanner(root, deny=["vault"])
    result = shared.nearest_sync("reprot.txt", follow_symlinks=True)
    assert (relatives(result), result.total) == (["src/report.txt", "tracked/report.txt"], 2)
    assert relatives(shared.within("src").nearest_sync("reprot.txt")) == ["report.txt"]
    assert relatives(shared.nearest_sync("reprot.txt", path="out")) == ["out/report.txt"]
    assert relatives(shared.nearest_sync("reprot.txt", exclude="src")) == ["tracked/report.txt"]
    assert relatives(shared.nearest_sync("trackd", kind="dir")) == ["tracked"]
    assert relatives(shared.nearest_sync("valut", kind="dir")) == []


def test_seeded_slips_find_their_file_whatever_the_slices(base, scanner):
    chance = random.Random(5)
    words = [
        "user",
        "account",
        "cache",
        "index",
        "page",
        "token",
        "route",
        "socket",
        "buffer",
        "event",
        "queue",
        "file",
        "parse",
        "retry",
    ]
    files = sorted(
        {f"d{chance.randrange(40)}/{'_'.join(chance.sample(words, 3))}.{chance.choice('ch')}" for _ in range(1500)}
    )
    warm, uncached = scanner(make(base, *files)), scanner(base, cache=False, workers=1)
    hits = 0
    for file in chance.sample(files, 100):
        name = file.partition("/")[2]
        stem, place = name[:-2], chance.randrange(len(name) - 3)
        text = chance.choice(
            [
                name[:place] + name[place + 1 :],
                name[:place] + name[place + 1] + name[place] + name[place + 2 :],
                f"{stem}.py",
                stem.title().replace("_", "") + name[-2:],
                stem.replace("_", " "),
            ]
        )
        result = warm.nearest_sync(text, 3)
        hits += name in [match.name for match in result]
        assert relatives(uncached.nearest_sync(text, 20))[:3] == relatives(result)
    assert hits >= 98


def test_a_timeout_gives_the_best_so_far(root, spy, scanner):
    make(root, "main.c", "stuck/main.c")
    spy.hang_on("stuck")
    result = in_time(lambda timeout: scanner(root).nearest_sync("mian.c", timeout=timeout), bool)
    assert (relatives(result), result.timed_out, result.total, result.complete) == (["main.c"], True, None, False)


async def test_cancelling_stops_the_walk(root, spy, scanner):
    make(root, "stuck/below/a")
    spy.hang_on("stuck")
    async with anyio.create_task_group() as group:
        group.start_soon(scanner(root).nearest, "a")
        await run_sync(spy.hanging.wait)
        group.cancel_scope.cancel()
    spy.release.set()
    assert await run_sync(settled, lambda: spy.read_below(root)) == [".", "stuck"]


def test_bad_arguments(base, scanner):
    shared = scanner(base)
    for arguments, options, error in (
        ((7,), {}, TypeError),
        (("a", -1), {}, ValueError),
        (("a",), {"order": "path"}, TypeError),
        (("a",), {"timeout": "soon"}, TypeError),
        (("a",), {"path": ".."}, aioglob.OutsideRootError),
    ):
        with pytest.raises(error):
            shared.nearest_sync(*arguments, **options)


def test_only_names_that_pass_the_rough_test_are_scored(base, scanner, monkeypatch):
    """The walk has more than one way to match files, and each must sift them. A warm query takes another."""
    shared = scanner(make(make_wide(base, 40, 5), "d0007/main.c"))
    likeness, scored = Scorer.likeness, []
    monkeypatch.setattr(Scorer, "likeness", lambda self, at, name: scored.append(name) or likeness(self, at, name))
    assert [relatives(shared.nearest_sync("mian.c")) for _ in range(4)] == [["d0007/main.c"]] * 4
    assert scored == ["main.c"] * 4


GRADLE = ["app/build.gradle.kts", "build.gradle.kts", "build.sh", "settings.gradle.kts"]
CLIENT = ["src/mcp-client.ts", "src/mcp-client.test.ts", "src/mcp-server.ts", "src/client.ts"]
FOLDERS = ["src/", "lib/", "release/", "views/", "retrofit-converters/", "latest/", "text/", "models.py"]
HOOKS = [f"core/{hook}/{name}" for hook in ("useLocalStorage", "useStorage") for name in ("index.ts", "demo.vue")]


@pytest.mark.parametrize(
    ("text", "entries", "expected"),
    [
        ("build.gradle", GRADLE, ["build.gradle.kts", "app/build.gradle.kts"]),
        ("build.gradle.kts", ["build/", "build.gradle", "build.sh"], ["build.gradle"]),
        ("app/build.gradle", GRADLE, ["app/build.gradle.kts", "build.gradle.kts"]),
        ("resume", ["Résumé.md", "README.md", "presumed.md"], ["Résumé.md"]),
        ("Retrofit.kt", ["RetrofitTest.java", "Retrofit.java"], ["Retrofit.java"]),
        ("env.js", ["src/env.ts", "src/environment.ts", "src/end.js"], ["src/env.ts"]),
        ("mcpClient.ts", CLIENT, ["src/mcp-client.ts"]),
        ("mcpclinet", CLIENT, ["src/mcp-client.ts"]),
        ("mcp_client.js", CLIENT, ["src/mcp-client.ts"]),
        ("client mcp", CLIENT, ["src/mcp-client.ts"]),
        ("launch.json", ["ic_launcher.png", "launcher.png", "launch_screen.xml", "relaunched.json"], []),
        ("quokka.ts", FILES, []),
        ("scr", FOLDERS, ["src"]),
        ("scr", ["scripts/", "src/"], ["src", "scripts"]),
        ("src/util.ts", ["lib/util.ts", "src/utils.ts", "lib/utils.js"], ["src/utils.ts", "lib/util.ts"]),
        ("lbi", FOLDERS, ["lib"]),
        ("libs", FOLDERS, ["lib"]),
        ("releases", FOLDERS, ["release"]),
        ("view", FOLDERS, ["views"]),
        ("converters", FOLDERS, ["retrofit-converters"]),
        ("models", FOLDERS, ["models.py"]),
        ("test", FOLDERS, []),
        ("web", ["expo/", "nextjs/", "mobile/", "site/"], []),
        ("useLocalStorage.ts", HOOKS, ["core/useLocalStorage/index.ts"]),
        ("useLocalStorage.ts", ["useLocalStorage/", "useStorage/"], ["useLocalStorage"]),
        (".eslintrc", [".eslintrc.json", ".eslintignore", ".prettierrc"], [".eslintrc.json"]),
        ("", FILES, []),
    ],
)
def test_what_is_worth_offering(base, scanner, text, entries, expected):
    """The tool hands over either the entries of a folder, or what `nearest` has found."""
    assert worth_offering(text, [entry.rstrip("/") for entry in entries]) == expected
    found = scanner(make(base, *entries)).nearest_sync(text, kind="any")
    assert worth_offering(text, [path.rstrip("/") for path in relatives(found)]) == expected
