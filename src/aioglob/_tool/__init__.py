"""The agent tool, with which a language model finds files.

`tool.py` is the public class, and `handler.py` takes one call through three rooms. `request/` reads the call,
`repair/` runs it and proposes other readings, and `reply/` writes the answer. `rereading.py` tries those readings in
turn if the call finds nothing. `wording.py` has the pieces of sentences that the rooms share.

The tool searches only through the public methods of `Scanner`, so it sees no more than any other user of a scanner.
"""
