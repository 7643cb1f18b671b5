"""Works out what an answer says, and writes it. A *note* is a line of an answer that follows the matches.

`details.py` looks up facts about the matches. The notes come from `omissions.py` (what the list leaves out),
`advice.py` (what another call would find), and `explanations.py` and `hidden.py` (why nothing was found). All this is
gathered in the records of `findings.py`, which `answer.py` and `heading.py` put into words without any further query.
"""
