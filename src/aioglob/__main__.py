"""Runs the `aioglob` command for `python -m aioglob`."""

from aioglob._cli.search import main

main()
