"""The pages say what the records hold, and a rerun changes only its own case."""

import re
import shutil
from importlib import import_module
from types import SimpleNamespace

import pytest


@pytest.fixture
def bench(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    modules = {name: name for name in ("page", "records", "summaries")}
    modules["runner"] = "__main__"
    return SimpleNamespace(**{k: import_module(f"benchmarks.{v}") for k, v in modules.items()})


@pytest.fixture
def folder(bench, tmp_path):
    """A copy of the records."""
    return shutil.copytree(bench.records.RESULTS, tmp_path / "results")


def with_rows(bench, folder, name, case, rows):
    source = {"commit": "abcdef0", "date": "2030-01-01", "processor": "a processor"}
    cases = bench.records.read(name, folder) | {case: source | {"rows": rows}}
    bench.records.write(name, cases, folder)
    return bench.page.render(folder).values()


def test_the_pages_are_what_the_records_give(bench):
    for page, text in bench.page.render().items():
        assert page.read_text("utf-8") == text, "python -m benchmarks.page"


def test_every_recorded_case_can_be_run_again_and_names_its_source(bench):
    names = [path.stem for path in bench.records.RESULTS.glob("*.json")]
    assert set(bench.records.TIMINGS) < set(names)
    for name in names:
        recorded = bench.records.read(name)
        assert recorded.keys() <= bench.runner.select(name)[1].keys()
        for case in recorded.values():
            assert case["commit"] and case["date"] and case["processor"] and case["rows"]


def test_every_case_that_is_named_exists(bench):
    requests = re.findall(r"`(\w+:[\w-]+)`", "".join(bench.page.render().values()))
    requests += [target.case for target in bench.page.TARGETS]
    assert all(bench.runner.select(request)[2] for request in requests)


@pytest.mark.parametrize("request_", ["nothing", "harness", "../x", "theory:nothing"])
def test_an_unknown_request_is_refused_with_the_choices(bench, request_):
    with pytest.raises(SystemExit, match="Choose from"):
        bench.runner.select(request_)


def test_a_summary_follows_its_rows(bench, folder):
    rows = bench.records.read("repairs", folder)["proved-letter"]["rows"]
    failed = [row | {"after": None} for row in rows]
    results, readme = with_rows(bench, folder, "repairs", "proved-letter", failed)
    assert f"After a repair, 0 of {len(rows)} one-layer letter models" in results
    assert "| `repairs:proved-letter` | abcdef0 | 2030-01-01 | a processor |" in readme


def test_a_type_that_is_read_wrongly_is_counted_and_named(bench, folder):
    rows = bench.records.read("families", folder)["types"]["rows"]
    wrong = {"reader": "HeadReader", "outcome": "WRONG", "reason": "layers", "types": ["toy"]}
    results, _ = with_rows(bench, folder, "families", "types", [*rows, wrong | {"count": 1}])
    assert "correctly and 1 wrongly" in results and "| **wrong:** layers | `toy` |" in results


@pytest.mark.parametrize(("seconds", "verdict"), [(16, "1.6 | yes"), (18, "1.8 | **no**")])
def test_a_target_is_judged_from_its_row(bench, folder, seconds, verdict):
    row = {"name": "new", "seconds": seconds, "megabytes": 1}
    row |= {"baseline": "old", "baseline_seconds": 10, "baseline_megabytes": 1, "baseline_scale": 1}
    _, readme = with_rows(bench, folder, "commands", "heads", [row])
    assert f"a script of one forward pass | {verdict} |" in readme


def test_the_best_constant_has_the_most_close_guesses(bench):
    rows = [{"measured": n} for n in (20, 22, 24, 500, 1000)]
    assert bench.summaries.best_constant(rows) == 24
    assert bench.summaries.close(rows, 24) == [True, True, True, False, False]


def test_a_rerun_keeps_the_cases_that_it_skips_or_that_fail(bench, tmp_path, monkeypatch):
    def failing():
        yield {"x": 2}
        raise RuntimeError

    monkeypatch.setattr(bench.records, "commit", lambda: "abcdef0")
    old = {"commit": "0", "rows": [{"x": 1}]}
    bench.records.write("toy", dict.fromkeys(["skipped", "fails", "runs", "gone"], old), tmp_path)
    cases = {"skipped": failing, "fails": failing, "runs": lambda: [{"x": 3}]}
    assert bench.runner.run("toy", cases, ["fails", "runs"], tmp_path) == ["toy:fails"]
    held = bench.records.read("toy", tmp_path)
    new = held.pop("runs")
    assert held == {"skipped": old, "fails": old}
    assert new.keys() == {"commit", "date", "processor", "rows"} and new["rows"] == [{"x": 3}]


def test_a_record_of_another_format_is_refused(bench, tmp_path):
    (tmp_path / "toy.json").write_text('{"format": 2, "cases": {}}')
    with pytest.raises(ValueError, match="format 1"):
        bench.records.read("toy", tmp_path)
