"""The loud stop."""


class StateError(Exception):
    """The counts could not be right if the worker went on. The message names the way forward."""
