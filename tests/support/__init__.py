"""What the tests share. The fixtures are in `conftest.py`."""
