"""How a request is refused."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """The request is malformed or past a stated limit. The message names the cause and remedy."""


class RunError(RuntimeError):
    """The request was well formed, but the work could not be completed or trusted."""


class UnavailableError(RunError):
    """A quantity does not exist at some length, or is too costly there. The message says why."""


class InputWarning(UserWarning):
    """The request is carried out as typed, but it may not say what was meant."""


def first_line(error: BaseException) -> str:
    """The cause that another library gives, short enough for a message of ours."""
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or name the command that installs the extra which brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra} extra, since {module} is not installed.\n"
            f'Run pip install "ropeproof[{extra}]", or in a clone: pip install ".[{extra}]"'
        ) from error
