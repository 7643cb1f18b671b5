"""Options, results and errors: the plain data that every other package shares."""
