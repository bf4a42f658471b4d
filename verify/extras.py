"""Optional dependencies."""

import importlib
from types import ModuleType

from ropeproof.theory.errors import InputError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or name the command that installs the extra which brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the {extra} extra, since {module} is not installed.\n"
            f'In a clone of ropeproof, run: pip install ".[{extra}]"'
        ) from error
