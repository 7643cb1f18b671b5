"""An agent loop that runs a turn's tool calls in parallel, and cancels one.

    python examples/agent_loop.py /some/tree

A script stands in for the model, so this runs without an API key. With a real model, pass
`tool.definition("anthropic")` in the request's `tools` and take the calls from its reply.
"""

import asyncio
import sys

import aioglob

TURNS = [
    {
        "call-1": {"pattern": "**/*.py", "max_results": 3},
        "call-2": {"pattern": "README*"},
        "call-3": {"pattern": "**", "respect_git_ignore": False},
    },
    {
        "call-4": {"pattern": "**/*.(toml|cfg)", "limit": "3", "path": "null"},
        "call-5": {"pattern": "**/REDAME.md"},
    },
]
WITHDRAWN = "call-3"
"""This call is cancelled, as if the user had pressed Escape on it."""


async def run_turn(tool, calls):
    """Run the calls at once, and return their results in the form that Anthropic's API takes."""
    tasks = {call_id: asyncio.create_task(tool.call(arguments)) for call_id, arguments in calls.items()}
    await asyncio.sleep(0)  # Every call is now under way.
    if WITHDRAWN in tasks:
        tasks[WITHDRAWN].cancel()
    await asyncio.wait(tasks.values())

    results = []
    for call_id, task in tasks.items():
        if task.cancelled():
            summary = "cancelled"
            reply = {"content": "The user cancelled this call.", "is_error": True}
        else:
            answer = task.result()
            summary = answer.summary
            reply = {"content": answer.llm_content, "is_error": answer.is_error}
        print(f"{tool.display_name} {tool.describe(calls[call_id])}: {summary}")
        results.append({"type": "tool_result", "tool_use_id": call_id, **reply})
    return results


async def main(root="."):
    """Play each turn, and print what the model would read."""
    async with aioglob.GlobTool(root, paths="relative") as tool:
        for calls in TURNS:
            for result in await run_turn(tool, calls):
                print(f"\n[{result['tool_use_id']}, to the model]\n{result['content']}")
            print()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
