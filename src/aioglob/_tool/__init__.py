"""The agent tool. It uses the public API only."""
