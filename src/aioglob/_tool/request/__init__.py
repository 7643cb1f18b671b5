"""What a model may ask for, and what it did ask for. Nothing here makes a query.

`schema.py` describes the tool to the model, and `arguments.py` turns what the model sends into the `Call` of
`call.py`. `workspace.py` answers questions about a call's paths, and `globs.py` about its patterns.
"""
