"""Loaded into the interpreter that runs the user's program: standard library and torch only, relative imports only."""
