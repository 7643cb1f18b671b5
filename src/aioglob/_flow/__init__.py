"""The pool, the limit counter and the stream: threads and anyio."""
