"""How often `nearest` finds the file behind a slip or a part of its name, how fast, and how the event loop fares."""

import asyncio
import random
import re
import statistics
import time
from typing import NamedTuple

import aioglob
from bench import peers
from bench.measure import percentile

TRIES_PER_KIND = 100
MOST_HOLDERS = 5
"""A typed text counts only if at most this many files hold it. Otherwise no picker could tell which one is meant."""
SHORT_TEXTS = ("a", "s", "ma", "co", "con", "test", "index", "src/a", "drivers/s")
OTHER_EXTENSIONS = (".c", ".h", ".cpp", ".py", ".ts", ".js", ".md", ".txt")


def words_of(stem):
    return [word for word in re.split(r"[-_]", stem) if word]


def dropped_letter(match, chance):
    place = chance.randrange(len(match.stem))
    return match.stem[:place] + match.stem[place + 1 :] + match.suffix


def swapped_letters(match, chance):
    stem, place = match.stem, chance.randrange(len(match.stem) - 1)
    return stem[:place] + stem[place + 1] + stem[place] + stem[place + 2 :] + match.suffix


def another_extension(match, chance):
    return match.stem + chance.choice([other for other in OTHER_EXTENSIONS if other != match.suffix])


def camel_case(match, chance):
    first, *rest = words_of(match.stem)
    return first + "".join(word.capitalize() for word in rest) + match.suffix


def loose_words(match, chance):
    return " ".join(words_of(match.stem))


def shuffled_words(match, chance):
    words = words_of(match.stem)
    return " ".join(chance.sample(words, len(words)))


SLIPS = (dropped_letter, swapped_letters, another_extension, camel_case, loose_words, shuffled_words)
SLIPS_OF_WORDS = (camel_case, loose_words, shuffled_words)


def start_of_the_name(match, chance):
    return match.name[: chance.randint(3, len(match.stem))]


def middle_of_the_name(match, chance):
    start = chance.randint(1, len(match.stem) - 3)
    return match.name[start : chance.randint(start + 3, len(match.stem))]


def with_its_folder(match, chance):
    return "/".join([*match.relative.split("/")[-2:-1], match.name[: chance.randint(1, len(match.stem))]])


def starts_of_words(match, chance):
    return "".join(word[:4] for word in words_of(match.stem))


def nonsense(chance):
    return "".join(chance.choices("bcdfghjklmnpqrstvwxz", k=chance.randint(7, 12))) + chance.choice(("", ".c", ".ts"))


class Try(NamedTuple):
    """A text, and the file that it stands for."""

    text: str
    match: aioglob.Match


def typed_tries(way, files, chance):
    """Tries whose text few files hold. A text without a slash is looked for in the names alone."""
    names = "\n".join(match.name for match in files).lower()
    paths = "\n".join(match.relative for match in files).lower()
    tries = []
    for match in chance.choices(long_names(files), k=20 * TRIES_PER_KIND):
        text = way(match, chance)
        if (paths if "/" in text else names).count(text.lower()) <= MOST_HOLDERS:
            tries.append(Try(text, match))
        if len(tries) == TRIES_PER_KIND:
            break
    return tries


def long_names(files):
    return [match for match in files if match.suffix and len(match.stem) >= 4]


async def longest_stall(scanner, texts):
    """The longest that a task which only sleeps had to wait for its turn, in seconds."""
    stalls = []

    async def tick():
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            stalls.append(time.perf_counter() - began - 0.001)

    ticker = asyncio.create_task(tick())
    for text in texts:
        await scanner.nearest(text)
    ticker.cancel()
    return percentile(stalls, 0.99), max(stalls)


class Table:
    """Prints one row for each kind of text, with the times of its queries."""

    def __init__(self, job, scanner):
        self.job = job
        self.scanner = scanner
        self.fd = peers.fd(job.tree, "*no-such-name*").get("fd")
        self.times = []

    def begin(self, title, *columns):
        print(f"\n{title}\n\n| {' | '.join(columns)} | ms | slowest, ms | share of fd's time |")
        print("|---|" + "--:|" * (len(columns) + 2))

    def nearest(self, text, limit=10):
        began = time.perf_counter()
        result = self.scanner.nearest_sync(text, limit)
        self.times.append(time.perf_counter() - began)
        return result

    def row(self, *cells):
        median = statistics.median(self.times)
        share = "no fd"
        if self.fd:
            share = f"{median / statistics.median(self.fd()[0] for _ in range(self.job.runs)):.2f}"
        print(f"| {' | '.join(cells)} | {median * 1000:.1f} | {max(self.times) * 1000:.1f} | {share} |", flush=True)
        self.times = []


def slips(table, files):
    """Makes seeded slips of the tree's own names, and returns them. A hit has the right name among the first three."""
    chance = random.Random(1)
    files = long_names(files)
    of_several_words = [match for match in files if len(words_of(match.stem)) > 1] or files
    table.begin("Near names, warm", "slip", "among the first three", "first")
    texts, all_hits = [], 0
    for slip in SLIPS:
        hits, firsts = 0, 0
        for match in chance.choices(of_several_words if slip in SLIPS_OF_WORDS else files, k=TRIES_PER_KIND):
            texts.append(slip(match, chance))
            names = [near.name for near in table.nearest(texts[-1], 3)]
            hits += match.name in names
            firsts += names[:1] == [match.name]
        all_hits += hits
        table.row(slip.__name__.replace("_", " "), f"{hits / TRIES_PER_KIND:.0%}", f"{firsts / TRIES_PER_KIND:.0%}")
    print(f"\nAmong the first three, in all: {all_hits / len(texts):.1%}")
    return texts


def typing(table, files):
    """Types seeded parts of the tree's own paths. A hit has the very file among the first ten."""
    chance = random.Random(1)
    table.begin("Typed as in a file picker, warm", "text", "among the first ten", "first")
    for way in (start_of_the_name, middle_of_the_name, with_its_folder, starts_of_words):
        tries = typed_tries(way, files, chance)
        hits, firsts = 0, 0
        for text, match in tries:
            paths = [near.path for near in table.nearest(text)]
            hits += match.path in paths
            firsts += paths[:1] == [match.path]
        if tries:
            table.row(way.__name__.replace("_", " "), f"{hits / len(tries):.0%}", f"{firsts / len(tries):.0%}")


def extremes(table):
    """Times the texts that very many files are like, and those that none should be like."""
    chance = random.Random(1)
    table.begin("Short texts and nonsense, warm", "text", "files that are alike")
    for text in SHORT_TEXTS:
        totals = [table.nearest(text).total for _ in range(table.job.runs)]
        table.row(f"`{text}`", f"{totals[0]:,}")
    total = sum(table.nearest(nonsense(chance)).total for _ in range(TRIES_PER_KIND))
    table.row(f"{TRIES_PER_KIND} texts of nonsense", f"{total:,}")


def near_names(job):
    """Measures `nearest` on slips, on what is typed into a file picker, and on the extremes."""
    with aioglob.Scanner(job.tree) as scanner:
        files = list(scanner.find_sync("**", order="path"))
        scanner.nearest_sync("warm up")
        table = Table(job, scanner)
        texts = slips(table, files)
        typing(table, files)
        extremes(table)
        usual, worst = asyncio.run(longest_stall(scanner, [*texts[::10], *SHORT_TEXTS]))
        print(f"\nLoop lag meanwhile: {usual * 1000:.1f} ms at the 99th percentile, {worst * 1000:.1f} ms at most")
