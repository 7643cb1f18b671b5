"""How often `nearest` finds the file behind a slip, how fast, and what it does to the event loop."""

import asyncio
import random
import re
import statistics
import time

import aioglob
from bench import peers
from bench.measure import percentile

SLIPS_PER_KIND = 100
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


def near_names(job):
    """Makes seeded slips of the tree's own names. A hit has the right name among the first three files."""
    chance = random.Random(1)
    with aioglob.Scanner(job.tree) as scanner:
        files = [match for match in scanner.find_sync("**", order="path") if match.suffix and len(match.stem) >= 4]
        of_several_words = [match for match in files if len(words_of(match.stem)) > 1] or files
        scanner.nearest_sync("warm up")
        fd = peers.fd(job.tree, "*no-such-name*").get("fd")

        print("\nNear names, warm\n\n| slip | among the first three | first | ms | slowest, ms | share of fd's time |")
        print("|---|--:|--:|--:|--:|--:|")
        texts, all_hits = [], 0
        for slip in SLIPS:
            hits, firsts, times = 0, 0, []
            for match in chance.choices(of_several_words if slip in SLIPS_OF_WORDS else files, k=SLIPS_PER_KIND):
                texts.append(slip(match, chance))
                began = time.perf_counter()
                names = [near.name for near in scanner.nearest_sync(texts[-1], 3)]
                times.append(time.perf_counter() - began)
                hits += match.name in names
                firsts += names[:1] == [match.name]
            all_hits += hits
            median = statistics.median(times)
            share = f"{median / statistics.median(fd()[0] for _ in range(job.runs)):.2f}" if fd else "no fd"
            cells = [slip.__name__.replace("_", " "), f"{hits / SLIPS_PER_KIND:.0%}", f"{firsts / SLIPS_PER_KIND:.0%}"]
            print(f"| {' | '.join(cells)} | {median * 1000:.1f} | {max(times) * 1000:.1f} | {share} |", flush=True)

        usual, worst = asyncio.run(longest_stall(scanner, texts[::10]))
        print(f"\nAmong the first three, in all: {all_hits / len(texts):.1%}")
        print(f"Loop lag meanwhile: {usual * 1000:.1f} ms at the 99th percentile, {worst * 1000:.1f} ms at most")
