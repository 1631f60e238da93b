"""Errors that the user can act on. They are shown as a message, never as a traceback."""


class UsageError(Exception):
    """A wrong call, or input that cannot be processed. The exit status is 2."""
