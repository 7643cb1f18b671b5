"""To `watch`, a rule file is a file too. While it is unfinished, both its earlier and its present text hide."""

import os
import random
from typing import NamedTuple

import anyio
import pytest
from anyio.to_thread import run_sync
from support.helpers import IS_WINE, linux_only, make, names, repo, seeds
from support.watching import NEVER, Consumer, aged, opened, summary, with_and_without_events

import aioglob

pytestmark = pytest.mark.anyio


class RuleFile(NamedTuple):
    path: str
    others: dict = {}  # noqa: RUF012
    links: dict = {}  # noqa: RUF012
    has_events: bool = True


RULE_FILES = {
    "deny": RuleFile("root/d/.mcpignore"),
    "git": RuleFile("root/.gitignore"),
    "search": RuleFile("root/.ignore"),
    "included": RuleFile("root/rules", {"root/.clineignore": "!include rules"}),
    "behind a link": RuleFile("root/rules", links={"root/.mcpignore": "rules"}),
    "deny above": RuleFile(".mcpignore", has_events=False),
    "git above": RuleFile(".gitignore", has_events=False),
    "exclude": RuleFile(".git/info/exclude", has_events=False),
}


@pytest.fixture
async def watching(base, scanner):
    """Starts a watch of `root/` in a repository, and takes batches until it has what `find` gives."""
    started = []

    async def start(max_watches=100, **options):
        shared = scanner(aged(base) / "root", ignore_files=[".mcpignore", ".clineignore"], max_watches=max_watches)
        query = {"pattern": "**/*.csv", "respect_search_rules": True, "path": options.pop("path", None)}
        started.append(Consumer(shared.watch(**query, **{"poll_interval": 0.02} | options)))
        await started[-1].next()
        await started[-1].until(sorted(names(await shared.find(**query))))
        return started[-1]

    repo(base, "root/")
    yield start
    for consumer in started:
        await consumer.changes.aclose()


@with_and_without_events
@pytest.mark.parametrize("kind", RULE_FILES)
async def test_a_slow_rewrite_shows_nothing_in_passing(base, watching, kind, watches):
    rules = RULE_FILES[kind]
    make(base, {rules.path: "secret*\nfreed.csv"}, rules.others, links=rules.links)
    make(base / "root/d", "secret.csv", "freed.csv", "public.csv", "hidden.csv")
    consumer = await watching(watches, settle=1.2)
    with opened(base / rules.path) as file:
        await consumer.hears_nothing(0.2)
        file.write(b"hidden.csv\n")
        assert summary(await consumer.next()) == ([], [], ["d/hidden.csv"])
        file.write(b"secret*\n")
    await consumer.until(["d/freed.csv", "d/public.csv"])
    assert not [
        match for batch in consumer.batches for match in (*batch.added, *batch.unfinished) if "secret" in match.name
    ]


@linux_only
@pytest.mark.parametrize("path", [None, "d"])
@pytest.mark.parametrize("kind", [kind for kind in RULE_FILES if RULE_FILES[kind].has_events])
async def test_an_open_rule_file_is_unfinished_until_its_close(base, watching, kind, path):
    rules = RULE_FILES[kind]
    make(base, {rules.path: "secret*"}, rules.others, "root/d/secret.csv", links=rules.links)
    consumer = await watching(settle=0.05, path=path)
    with opened(base / rules.path):
        await consumer.hears_nothing()
        make(base / "root/d", "new.csv", "secret2.csv", "secrets/a.csv")
        assert summary(await consumer.change()) == (["d/new.csv"], [], [])
        await consumer.hears_nothing()
    await consumer.until(["d/new.csv", "d/secret.csv", "d/secret2.csv", "d/secrets/a.csv"])


VANISHING = RULE_FILES | {
    "deny in the root": RuleFile("root/.mcpignore"),
    "search behind a link": RuleFile("root/rules", links={"root/.ignore": "rules"}),
    "git below": RuleFile("root/d/.gitignore"),
    "including": RuleFile("root/.clineignore"),
    "search above": RuleFile(".ignore"),
    "included above": RuleFile("rules", {".clineignore": "!include rules"}),
    "global": RuleFile("global", {".git/config": "[core]\nexcludesFile = global"}),
}


async def arrive(consumer, folder, stem):
    """Move a secret and a public file into a folder, and expect a batch with just the public one."""
    arrivals = [f"secret-{stem}.csv", f"{stem}.csv"]
    outside = aged(make(folder.parent.parent / "outside", *arrivals))
    for name in arrivals:
        (outside / name).rename(folder / name)
    batch = await consumer.change()
    assert summary(batch) == ([f"{folder.name}/{stem}.csv"], [], [])
    assert not any(batch.problems or "secret" in str(names(batch.unfinished)) for batch in consumer.batches)


@linux_only
@with_and_without_events
@pytest.mark.parametrize("path", [None, "d"])
@pytest.mark.parametrize("kind", VANISHING)
async def test_a_rule_file_that_vanishes_keeps_hiding(base, watching, kind, path, watches):
    rules = VANISHING[kind]
    make(base, {rules.path: "secret*"}, rules.others, "root/d/secret.csv", links=rules.links)
    consumer = await watching(watches, settle=NEVER, debounce=0.001, path=path)
    (base / rules.path).rename(base / "backup")
    await arrive(consumer, base / "root/d", "in-the-gap")
    make(base, {rules.path: "# saved\nsecret*"})
    await arrive(consumer, base / "root/d", "afterwards")


@linux_only
@pytest.mark.parametrize("name", [".mcpignore", ".gitignore"])
async def test_a_second_save_does_not_undo_the_first_in_passing(base, watching, name):
    make(base, {name: "other"}, "root/d/")
    consumer = await watching(settle=NEVER, debounce=0.001)
    make(base, {name: "secret*"})
    await arrive(consumer, base / "root/d", "first")
    (base / name).unlink()
    await arrive(consumer, base / "root/d", "second")


@linux_only
async def test_a_link_that_vanishes_keeps_hiding(base, watching):
    make(base, {"root/rules": "secret*"}, "root/d/secret.csv", links={"root/.mcpignore": "rules"})
    consumer = await watching(settle=NEVER, debounce=0.001)
    (base / "root/.mcpignore").unlink()
    await arrive(consumer, base / "root/d", "in-the-gap")


@with_and_without_events
@pytest.mark.parametrize("kind", VANISHING)
async def test_a_rule_file_that_stays_away_counts_as_gone(base, watching, kind, watches):
    if IS_WINE and kind == "behind a link":
        pytest.skip("Wine does not list a link whose target is missing")
    rules = VANISHING[kind]
    make(base, {rules.path: "secret*"}, rules.others, "root/d/secret.csv", links=rules.links)
    consumer = await watching(watches, settle=0.02, debounce=0.001)
    (base / rules.path).unlink()
    if kind in ("included", "included above", "behind a link"):  # The deny file is broken now, so it fails closed.
        batch = await consumer.next()
        assert batch.problems and not batch
    else:
        await consumer.until(["d/secret.csv"])


async def test_an_ignore_file_may_serve_as_a_deny_file_too(base):
    make(repo(base), {".gitignore": "secret*"}, "secret.csv", "a.csv")
    async with aioglob.watch("*.csv", aged(base), ignore_files=".gitignore", settle=0.02) as changes:
        consumer = Consumer(changes)
        await consumer.until(["a.csv"])
        (base / ".gitignore").unlink()
        await consumer.until(["a.csv", "secret.csv"])


async def test_the_late_target_of_a_linked_ignore_file_is_noticed(base, watching):
    make(base, "root/a.csv", links={"root/.ignore": "rules"})
    consumer = await watching(settle=0)
    make(base, {"root/rules": "a.csv"})
    await consumer.until([])


@linux_only
async def test_a_new_include_that_is_missing_fails_closed_at_once(base, watching):
    make(base, {"root/.clineignore": "other"})
    consumer = await watching(settle=NEVER, debounce=0.001)
    make(base, {"root/.clineignore": "!include rules"}, "root/a.csv")
    batch = await consumer.next()
    assert batch.problems and not batch


@linux_only
async def test_a_rule_file_that_stays_open_counts_when_patience_runs_out(base, watching):
    make(base, {"root/.mcpignore": "a.csv"}, "root/a.csv")
    consumer = await watching(settle=NEVER, patience=0.2)
    with opened(base / "root/.mcpignore"):
        await consumer.until(["a.csv"])


@linux_only
async def test_a_link_to_what_was_denied_stays_missing_for_a_tenant(base, scanner):
    aged(make(base, {"alice/.mcpignore": "secret"}, "alice/secret", links={"alice/a.csv": "secret"}))
    async with scanner(base).within("alice").watch("*.csv", settle=0.05) as changes:
        consumer = Consumer(changes)
        await consumer.next()
        with opened(base / "alice/.mcpignore"):
            await consumer.hears_nothing()
        await consumer.until(["a.csv"])


@linux_only
@pytest.mark.parametrize("seed", seeds(50))
@pytest.mark.parametrize("name", [".gitignore", ".mcpignore"])
async def test_a_name_is_visible_only_if_both_texts_show_it(base, watching, anyio_backend, name, seed):
    chance = random.Random(f"{anyio_backend}{name}{seed}")
    lines = ["*.csv", "a*", "!a*", "!ab.csv", "ab.csv", "d/", "!d/", "d/*", "!d/b.csv", "!b.csv", "/b.csv", "!*.csv"]
    earlier, present = ("\n".join(chance.choices(lines, k=chance.randrange(1, 5))) for _ in range(2))
    root = make(base / "root", *(f"{folder}{stem}.csv" for folder in ("", "d/", "e/") for stem in ("a", "ab", "b")))
    make(root, {f"e/{name}": "!ab.csv", name: present})
    shown_by_present = set(names(await aioglob.find("**/*.csv", root, ignore_files=".mcpignore")))
    make(root, {name: earlier})
    consumer = await watching(settle=NEVER)
    shown_by_both = shown_by_present & consumer.files.keys()
    with opened(root / name) as file:
        file.write(present.encode())
        await consumer.until(sorted(shown_by_both))
        await consumer.hears_no_change(0.15)
    await consumer.until(sorted(shown_by_present))


@linux_only
async def test_a_rule_file_that_is_replaced_during_a_look(base, spy, watching):
    """Git and vim remove a file before they write it anew, and a rescan may list its folder just then."""
    root = make(base / "root", {".mcpignore": "secret.csv"}, "secret.csv")
    consumer = await watching(settle=0.2)

    def remove(folder):
        spy.before, spy.after = lambda folder: None, restore
        (root / ".mcpignore").unlink()

    def restore(folder):
        spy.after = lambda folder: None
        make(root, {".mcpignore": "secret.csv"})

    spy.before = remove
    make(root, {".gitignore": "#"}, "a.csv")
    assert summary(await consumer.next()) == (["a.csv"], [], [])
    (root / ".mcpignore").unlink()
    await consumer.until(["a.csv", "secret.csv"])
    with opened(root / ".mcpignore"):  # The text of the file that was removed has no bearing on this one.
        await consumer.hears_nothing()


@linux_only
@pytest.mark.parametrize("path", [None, "d"])
@pytest.mark.parametrize("name", [".mcpignore", ".gitignore", "d/.ignore"])
async def test_a_rule_file_that_is_edited_through_another_hard_link(base, watching, name, path):
    make(base / "root", {name: "freed.csv"}, "d/secret.csv", "d/freed.csv")
    await anyio.sleep(0.06)  # A file that has changed just now would be read again in any case.
    consumer = await watching(settle=0.05, path=path)
    await consumer.hears_nothing(0.1)
    os.link(base / "root" / name, base / "other")
    make(base, {"other": "secret.csv"})
    await consumer.until(["d/freed.csv"])


@linux_only
@pytest.mark.parametrize("arrival", ["d/a.key.csv", "d/new/a.key.csv"])
async def test_no_arrival_is_judged_before_such_an_edit_is_noticed(base, watching, monkeypatch, arrival):
    monkeypatch.setattr("aioglob._watch.events.monitor.Monitor._check", lambda *_: None)
    os.link(make(base, {"root/.mcpignore": "#"}, "root/d/") / "root/.mcpignore", base / "other")
    await anyio.sleep(0.06)
    consumer = await watching(settle=0)
    await run_sync(make, base, {"other": "*.key.csv"}, f"root/{arrival}", "root/d/b.csv")
    assert names((await consumer.next()).added) == ["d/b.csv"]


@linux_only
async def test_the_rule_files_of_many_folders_all_get_their_turn(base, watching):
    for number in range(100):
        make(base / f"root/{number}", {".mcpignore": "#"}, "a.csv")
        os.link(base / f"root/{number}/.mcpignore", base / f"other{number}")
    await anyio.sleep(0.06)
    consumer = await watching(settle=0, max_watches=200)
    make(base, {f"other{number}": "a.csv" for number in range(100)})
    await consumer.until([])


@linux_only
async def test_a_flaw_of_the_earlier_text_is_no_problem(base):
    repo(base)
    (base / ".gitignore").write_bytes("*.log\n".encode("utf-16"))
    async with aioglob.watch("*.txt", aged(base), settle=NEVER) as changes:
        assert "UTF-16" in (await anext(changes)).problems[0].cause
        with open(base / ".gitignore", "w") as unfinished:
            unfinished.write("*.log\n")
            unfinished.flush()
            make(base, "a.txt")
            batch = await Consumer(changes).next()
            assert (names(batch.added), batch.problems) == (["a.txt"], [])
