"""What the model asked for."""
