"""The two commands, `aioglob` and `aioglob-mcp`."""
