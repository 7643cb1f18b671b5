"""Watches that pass through the same folder do no work for each other's changes, and still see what concerns them."""

import shutil

import pytest
from support.helpers import linux_only, make, names
from support.watching import NEVER, Consumer, aged, overflow_the_queue

from aioglob._feed.subscription import Subscription

pytestmark = [pytest.mark.anyio, linux_only]


@pytest.fixture
async def watch_of(base, scanner):
    """Makes a tenant's folder with one file, and starts a watch of it."""
    shared = scanner(base, ignore_files=".mcpignore")
    started = []

    async def start(folder, how="within", **options):
        aged(make(base / folder, "a.csv"))
        options = {"settle": 0, "debounce": 0.001} | options
        if how == "within":
            started.append(Consumer(shared.within(folder).watch("*.csv", **options)))
        else:
            started.append(Consumer(shared.watch("*.csv", path=folder, **options)))
        await started[-1].next()
        return started[-1]

    yield start
    for consumer in started:
        await consumer.changes.aclose()


@pytest.fixture
def without_checks(monkeypatch):
    """Only an event can tell a watch of a change."""
    monkeypatch.setattr("aioglob._watch.events.monitor.Monitor._check", lambda *_: None)


@pytest.mark.parametrize("how", ["within", "path"])
@pytest.mark.parametrize("parent", [".", "tenants"])
async def test_a_new_tenant_is_no_work_for_the_earlier_watches(base, watch_of, monkeypatch, parent, how):
    handled = []
    handle = Subscription.handle

    def counting(subscription, event):
        handled.append(event)
        handle(subscription, event)

    monkeypatch.setattr(Subscription, "handle", counting)
    tenants = 30
    for number in range(tenants):
        make(base / parent, f"t{number}.json")
        await watch_of(f"{parent}/t{number}", how)
    assert len(handled) < tenants


@pytest.mark.usefixtures("without_checks")
@pytest.mark.parametrize("how", ["within", "path"])
class TestWhatATenantStillSees:
    @pytest.fixture
    async def alice(self, watch_of, how):
        await watch_of("all/bob", how)
        alice = await watch_of("all/Alice", how, poll_interval=0.02)
        await watch_of("all/carol", how)
        return alice

    async def test_its_folder_is_removed_and_comes_back(self, base, alice):
        shutil.rmtree(base / "all/Alice")
        while not (await alice.next()).problems:
            pass
        make(base, "all/Alice/b.csv")
        while [match.name for match in alice.files.values()] != ["b.csv"]:
            await alice.next()
        assert not alice.batches[-1].problems

    @pytest.mark.parametrize("replaced", ["all/Alice", "all"])
    async def test_a_folder_is_replaced(self, base, alice, replaced):
        make(base, "new/all/Alice/b.csv")
        (base / replaced).rename(base / "old")
        (base / "new" / replaced).rename(base / replaced)
        batch = await alice.change()
        assert [match.name for match in (*batch.added, *batch.removed)] == ["b.csv", "a.csv"]

    @pytest.mark.parametrize("rule_file", [".mcpignore", "all/.mcpignore"])
    async def test_the_rules_above_change(self, base, alice, rule_file):
        make(base, {rule_file: "a.csv"})
        assert len((await alice.change()).removed) == 1
        make(base, {rule_file: "Alice/"})
        while not (await alice.next()).problems:
            pass
        (base / rule_file).unlink()
        assert len((await alice.change()).added) == 1

    async def test_events_are_lost(self, base, alice):
        overflow_the_queue(base / "all")
        make(base, {".mcpignore": "a.csv"})
        assert len((await alice.change()).removed) == 1
        (base / ".mcpignore").unlink()
        assert len((await alice.change()).added) == 1


async def test_a_deny_file_above_a_tenant_keeps_hiding_while_it_is_saved(base, watch_of):
    aged(make(base, {".mcpignore": "secret*"}, "alice/secret.csv", "b.csv"))
    alice = await watch_of("alice", settle=NEVER)
    (base / ".mcpignore").unlink()
    (base / "b.csv").rename(base / "alice/b.csv")
    assert names((await alice.change()).added) == ["b.csv"]


@pytest.mark.usefixtures("without_checks")
async def test_a_shared_folder_stays_watched_until_its_last_watch_closes(base, watch_of):
    alice = await watch_of("alice")
    bob = await watch_of("bob")
    await bob.changes.aclose()
    make(base, {".mcpignore": "a.csv"})
    assert names((await alice.change()).removed) == ["a.csv"]


@pytest.mark.usefixtures("without_checks")
async def test_a_passed_folder_is_heard_in_full_once_the_patterns_enter_it(base, scanner):
    make(base, {".ignore": "data/"}, "data/a.txt", links={"a.csv": "data/a.txt"})
    options = {"respect_search_rules": True, "settle": 0, "poll_interval": NEVER}
    async with scanner(base).watch("**/*.csv", **options) as changes:
        consumer = Consumer(changes)
        await consumer.until(["a.csv"])
        make(base, "data/b.csv", {".ignore": "#"})
        await consumer.until(["a.csv", "data/b.csv"])
        make(base, "data/c.csv")
        await consumer.until(["a.csv", "data/b.csv", "data/c.csv"])
