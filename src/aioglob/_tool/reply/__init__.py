"""Works out what an answer says, and writes it. A *note* is a line of an answer that follows the matches.

`details.py` looks up facts about the matches. The notes come from `omissions.py` (what the list leaves out),
`advice.py` (what another call would find), and `explanations.py` (why nothing was found). All this is gathered in the
records of `findings.py`, which `answer.py` and `heading.py` put into words without any further query.

An explanation has four parts: where the pattern stopped (`stops.py`), what is there instead (`instead.py`), which
change mends the call (`mends.py`), and what the call could not see (`hidden.py`).
"""
