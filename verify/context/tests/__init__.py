"""The tests of a language model's context. A new one is a module here that defines `TEST`."""

from importlib import import_module
from pkgutil import iter_modules

from ropeproof.verify.context.tests.base import ContextTest

_MODULES = (vars(import_module(f"{__name__}.{module.name}")) for module in iter_modules(__path__))
TESTS: dict[str, ContextTest] = {
    test.name: test
    for test in sorted((m["TEST"] for m in _MODULES if "TEST" in m), key=lambda test: test.rank)
}
