"""`python -m benchmarks.page` renders docs/results.md from the records and benchmarks/sections."""

import re
from functools import reduce
from operator import getitem
from pathlib import Path

import jinja2

from benchmarks import records, summaries

PAGE = records.ROOT / "docs" / "results.md"
MISSING = "–"


def column(rows, *keys: str | int) -> list:
    """Each row's value under the first key, then within that under the next."""
    return [reduce(getitem, keys, row) for row in rows]


def short(model: str) -> str:
    return model.rpartition("/")[2]


def number(value: object, form: str = ",") -> str:
    """A dash stands for what does not exist, or was not published."""
    if value is None or isinstance(value, jinja2.Undefined):
        return MISSING
    return re.sub("^-", "−", format(value, form))


def numbers(values, form: str = ",", between: str = " ") -> str:
    return between.join(number(value, form) for value in values)


def span(values, form: str = ",") -> str:
    """`least to most`, or one number if those print alike."""
    known = [value for value in values if value is not None]
    ends = (number(end(known, default=None), form) for end in (min, max))
    return " to ".join(dict.fromkeys(ends))


def rough(value: float) -> str:
    """To three significant digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def share(verdicts) -> str:
    verdicts = list(verdicts)
    return f"{sum(map(bool, verdicts))} of {len(verdicts)}"


def source(cases: dict[str, dict]) -> str:
    """Where the rows of these cases come from, with each origin once."""
    origins: dict[str, list[str]] = {}
    for name, case in cases.items():
        page, processor = case.get("transcribed_from"), case["processor"]
        how = f"transcribed from `{page}` as published" if page else "measured"
        where = f"; {processor}" if processor else ""
        origins.setdefault(f"{how} at {case['commit']} ({case['date']}{where})", []).append(name)
    if len(origins) == 1:
        return next(iter(origins))
    return "; ".join(f"`{'`, `'.join(names)}` {origin}" for origin, names in origins.items())


def render(folder: Path = records.RESULTS) -> str:
    def cases(request: str) -> dict[str, dict]:
        """As the command line names them: `NAME` or `NAME:CASE`."""
        name, _, start = request.partition(":")
        held = records.read(name, folder)
        return {key: case for key, case in held.items() if key.startswith(start)}

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "sections"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {
        "rows": lambda request: [row for case in cases(request).values() for row in case["rows"]],
        "source": lambda request: source(cases(request)),
        "summaries": summaries,
    }
    filters = column, number, numbers, span, rough, share, short
    environment.filters |= {each.__name__: each for each in filters}
    return environment.get_template("page.md.jinja").render()


def write() -> None:
    PAGE.write_text(render(), "utf-8")


if __name__ == "__main__":
    write()
