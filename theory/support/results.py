"""How a result shows itself: a short repr, JSON, a pandas DataFrame, and a notebook's table."""

import dataclasses
import html
import math
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeVar, overload

import numpy as np

from ropeproof.theory.support.errors import require
from ropeproof.theory.support.notebook import as_html, without_mathjax
from ropeproof.theory.support.records import brief, fields_of, flat_rows, plain, rows_of, type_name

T = TypeVar("T")

REPR_WIDTH, _REPR_VALUE = 180, 48


class Result:
    """A base for what a function returns. A subclass says what its rows are in `table`.

    `repr` is a line or two, and `str` has every field in full. One that can fail defines
    `__bool__`, so that `assert` does not pass on a failure. Test for a missing one with `is None`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # or @dataclass writes its own

    def table(self) -> Sequence[Any]:
        """Its rows, as dataclasses or mappings: the field `rows`, or else itself as one row."""
        return fields_of(self).get("rows", [self])  # type: ignore[no-any-return]

    def to_json(self) -> Any:
        """Its fields as dicts, lists, numbers and text."""
        return plain(self)

    def to_pandas(self) -> Any:
        """`table` as a DataFrame. A nested record gives a column a field, such as `witness_n`."""
        return require("pandas", "pandas").DataFrame(flat_rows(self.table()))

    def __repr__(self) -> str:
        text = f"{type(self).__name__}("
        for index, (name, value) in enumerate(fields_of(self).items()):
            item = f"{', ' if index else ''}{name}={brief(value, _REPR_VALUE)}"
            if len(text) + len(item) > REPR_WIDTH:
                return f"{text}, …)"
            text += item
        return f"{text})"

    def __str__(self) -> str:
        return _in_full(self)

    def _repr_html_(self) -> str:
        return without_mathjax(f"<b>{html.escape(type_name(self))}</b>{as_html(self, depth=2)}")


class ResultList(Result, list[T]):
    """A list of results that shows and converts as one table."""

    def table(self) -> Sequence[Any]:
        return rows_of(self)

    def __repr__(self) -> str:
        return f"<{type_name(self)}>"

    def __bool__(self) -> bool:
        """A list with a failure in it is no success."""
        return len(self) > 0 and all(self)

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "ResultList[T]": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "T | ResultList[T]":
        if isinstance(index, slice):
            return ResultList(super().__getitem__(index))
        return super().__getitem__(index)


class ArrayRows(Sequence[dict[str, Any]]):
    """A row for each entry of equally shaped arrays or tensors, made only when it is read.

    `axes` names the last axes. Any before them are `batch`, or `batch_0`, `batch_1` and so on.
    """

    def __init__(self, axes: Sequence[str], **columns: Any) -> None:
        self.columns, self.shape = columns, tuple(next(iter(columns.values())).shape)
        extra = len(self.shape) - len(axes)
        self.axes = [*(["batch"] if extra == 1 else (f"batch_{k}" for k in range(extra))), *axes]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, row: Any) -> Any:
        index = tuple(map(int, np.unravel_index(range(len(self))[row], self.shape)))
        entries = {name: array[index] for name, array in self.columns.items()}
        plain = {name: x.item() if hasattr(x, "item") else x for name, x in entries.items()}
        return dict(zip(self.axes, index, strict=True)) | plain


def _in_full(value: Any) -> str:
    """The repr that a plain dataclass or list would have."""
    if isinstance(value, Result) and dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.repr)
        items = (f"{name}={_in_full(getattr(value, name))}" for name in names)
        return f"{type(value).__qualname__}({', '.join(items)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_in_full, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_in_full, value))}{',' * (len(value) == 1)})"
    return repr(value)
