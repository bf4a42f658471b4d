"""The two ways in which a request ends without a result."""


class InputError(ValueError):
    """The request is malformed or past a stated limit. The message names the cause and remedy."""


class RunError(RuntimeError):
    """The request was well formed, but the work could not be completed or trusted."""
