"""`python -m benchmarks.page` renders docs/results.md from the records and benchmarks/sections."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path

import jinja2

from benchmarks import records, summaries
from benchmarks.targets import TARGETS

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


def origin(case: dict) -> str:
    page, processor = case.get("transcribed_from"), case["processor"]
    how = f"transcribed from `{page}` as published" if page else "measured"
    return f"{how} at {case['commit']} ({case['date']}{f'; {processor}' if processor else ''})"


@dataclass(frozen=True)
class Records:
    """A request names cases as the command line does: `NAME` or `NAME:CASE`."""

    folder: Path

    def cases(self, request: str) -> dict[str, dict]:
        name, _, start = request.partition(":")
        held = records.read(name, self.folder)
        return {f"{name}:{key}": case for key, case in held.items() if key.startswith(start)}

    def rows(self, request: str) -> list[dict]:
        return [row for case in self.cases(request).values() for row in case["rows"]]

    def origins(self, requests: list[str]) -> dict[str, list[str]]:
        """For each origin, the requests that are wholly from it, and the single cases of others."""
        found = defaultdict(list)
        for request in requests:
            each = {name: origin(case) for name, case in self.cases(request).items()}
            if len(distinct := set(each.values())) == 1:
                each = {request: distinct.pop()}
            for name, words in each.items():
                found[words].append(name)
        return found


def render(folder: Path = records.RESULTS) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "sections"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    held = Records(folder)
    environment.globals |= {"rows": held.rows, "origins": held.origins, "summaries": summaries}
    filters = column, number, numbers, span, rough, share, short
    environment.filters |= {each.__name__: each for each in filters}
    met = [target.met(row) for target in TARGETS for row in held.rows(target.case)]
    page = environment.get_template("page.md.jinja")
    return page.render(timings=records.TIMINGS, targets=TARGETS, targets_met=met)


def write() -> None:
    PAGE.write_text(render(), "utf-8")


if __name__ == "__main__":
    write()
