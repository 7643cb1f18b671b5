"""A WSGI application that uses aioglob in several ways while it loads, and counts the threads that each leaves."""

import _thread
import asyncio
import json
import os

import aioglob

scanner = aioglob.Scanner(os.environ["ROOT"])


def find_all():
    return scanner.find_sync("**").total


def find_a_few():
    return len(scanner.find_sync("**", limit=3, order="none"))


def watch_once():
    async def first_batch():
        async with scanner.watch("**", settle=0) as changes:
            return len((await anext(changes)).added)

    return asyncio.run(first_batch())


found, threads = [], []
for use in (find_all, find_a_few, watch_once):
    found.append(use())
    threads.append(_thread._count())


def application(environ, start_response):
    find_all()
    answer = {"found": found, "threads_after_loading": threads, "threads_after_a_request": _thread._count()}
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]
