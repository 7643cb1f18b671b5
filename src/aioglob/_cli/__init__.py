"""The two commands, which use only the public API.

- `aioglob` starts in `search.py`. It reads its arguments in `flags.py` and `request.py`, and prints by `output.py`.
- `aioglob --watch` goes on in `watching.py`. `--exec` adds `queue.py` and `command.py`, and `--since` `progress.py`.
- `aioglob-mcp` is `server.py`.
- Both commands use `terminal.py` for errors and signals, and `system.py` for all that differs by operating system.
"""
