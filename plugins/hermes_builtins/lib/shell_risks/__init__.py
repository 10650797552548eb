"""Reading a shell command for what it would do. A library for guards; see `api.py`."""
