"""`ropeproof report`, on hand-built models whose heads and breaks are known."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from ropeproof.theory import CustomTask, task_named
from ropeproof.verify.building import build_model
from ropeproof.verify.heads import Input
from ropeproof.verify.matching import compare_head
from ropeproof.verify.models import TaskModel
from ropeproof.verify.report import report_model
from ropeproof.verify.report.own import examining

pytestmark = pytest.mark.xdist_group("own report")

SCRIPT = "<script>window.ran=1</script>"
BRIEF = examining.Effort(
    gap_samples=4, gap_doublings=2, length_samples=32, prefixes=1, task_multiple=2
)
NAME = "<img src=x onerror=window.ran=1> & $x$"


@pytest.fixture(scope="module")
def written(copier, tmp_path_factory):
    """The copier's report. Its filler is all the unknown token, and its words are markup."""
    words = {f"{(SCRIPT, '$^$', '猫')[i % 3]}{i}": i for i in range(copier.config.vocab_size)}
    spelling = Tokenizer(models.WordLevel(words, unk_token=f"{SCRIPT}0"))
    spelling.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    folder = tmp_path_factory.mktemp("own")
    copier.save_pretrained(folder / NAME)
    PreTrainedTokenizerFast(tokenizer_object=spelling).save_pretrained(folder / NAME)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examining, "QUICK", replace(BRIEF, longest_text=1024, ablation=True))
        return report_model(folder / NAME, out=folder / "report"), folder / "report"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, written, tmp_path):
    """The page alone, which must load nothing else and raise no error."""
    alone, page, trouble = tmp_path / "alone.html", browser.new_page(), []
    shutil.copy(written[1] / "index.html", alone)
    page.on("request", lambda request: trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.goto(alone.as_uri())
    yield page
    assert trouble == [alone.as_uri()]


def test_the_findings_are_the_circuit_that_was_built(written):
    report, folder = written
    assert report.headline == (
        "Of 4 heads, 1 is positional, 1 is symbolic, and 2 match a construction."
    )
    close = {each.match.label: each for each in report.notable}
    assert {label: each.match.address for label, each in close.items()} == {
        "Index (previous-token)": (0, 0),
        "Retrieval (induction)": (1, 0),
    }
    for each in close.values():
        assert each.comparison.logits.correlation > 0.8 and each.gap.rows[0].ahead == 1
        heaviest = max(each.attention.table(), key=lambda row: row["trained"])
        assert heaviest["built"] == 1
    previous = close["Index (previous-token)"]
    misnamed = compare_head(report.study, replace(previous.match, pattern="4-back"))
    assert previous.comparison.geometry.query_fit > 0.99
    assert misnamed.logits.correlation < 0.8, misnamed.logits
    assert 256 < report.context.curves[0].measured_break < 1024
    stored = json.loads((folder / "results.json").read_bytes())
    assert (stored["schema"], stored["breaks"], len(stored["heads"])) == (1, report.breaks, 4)


def test_the_page_opens_on_the_findings_and_keeps_text_as_text(page, written):
    report, folder = written
    assert page.locator("h2").first.inner_text() == "Findings"
    findings = page.locator("#findings").inner_text()
    assert report.headline in findings and report.breaks[0] in findings
    assert "attends to what followed an earlier copy of the token: 1.0" in findings
    assert NAME in page.title() and NAME in page.locator("h1").inner_text()
    shown = page.locator("#head-1-0 .tokens bdi").all_inner_texts()
    induction = next(each for each in report.notable if each.match.layer == 1)
    assert shown == list(induction.attention.tokens) and SCRIPT in "".join(shown)
    assert page.evaluate("window.ran") is None
    drawn = page.eval_on_selector_all(
        "figure", "all => all.filter(f => f.querySelector('img').naturalWidth).map(f => f.id)"
    )
    assert sorted(drawn) == sorted(path.stem for path in (folder / "figures").iterdir())
    assert {"attention-1-0", "geometry-1-0", "gap-1-0", "map", "context"} <= set(drawn)
    links = page.eval_on_selector_all("a[href^='#']", "all => all.map(a => a.hash)")
    assert all(page.locator(link).count() == 1 for link in set(links))


@pytest.mark.parametrize("width", [1280, 360])
def test_the_table_sorts_and_filters_at_any_width(page, width):
    def listed():
        return page.locator("#head-table tbody tr:visible td:first-child").all_inner_texts()

    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert listed() == ["0.0", "0.1", "1.0", "1.1"]
    page.get_by_role("button", name="symbolic").click()
    assert listed()[0] == "0.0"
    page.get_by_role("button", name="symbolic").click()
    assert listed()[-1] == "0.0"
    for _ in "up", "down":  # heads that have no construction stay last
        page.get_by_role("button", name="construction").click()
        assert listed()[2:] == ["0.1", "1.1"]
    for words, heads in {"Induc": ["1.0"], "0.": ["0.0", "0.1"], "1.1 index": [], "": None}.items():
        page.get_by_label("Search").fill(words)
        assert listed() == heads or (heads is None and len(listed()) == 4)
    page.get_by_label("Matches a construction").check()
    assert page.locator("output").inner_text() == "2 of 4 heads"
    page.get_by_label("Kind").select_option("positional")
    assert listed() == ["0.0"]


def test_a_folder_is_reported_on_the_task_that_it_records(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(examining, "QUICK", BRIEF)
    build_model(task_named("letter", 1), 64, "built")
    done = cli("report", "built", "--out", "out", "--csv", "heads.csv")
    assert (
        done.answer == "Of 1 head, none is positional, 1 is symbolic, and 1 matches a construction."
    )
    assert "90% or more at every length tried, up to 34 tokens" in done.out
    assert "Retrieval (1-hop)" in Path("out/index.html").read_text("utf-8")
    assert Path("out/figures/geometry-0-0.png").exists() and Path("heads.csv").exists()

    Path("out/mine.txt").touch()
    assert cli("report", "built", "--out", "out").refused("something else")
    assert cli("report", "built", "--out", "built/report").refused("own folder")
    assert cli("report", "built", "--task", "number", "--out", "new").refused("letter task")
    assert not Path("new").exists()


def test_what_cannot_be_measured_is_said_and_the_rest_is_kept(tiny_model, tmp_path):
    report = report_model(tiny_model(), inputs=[Input((1, 2, 3))], out=tmp_path / "out")
    assert report.headline.endswith("none could be matched.") and not report.notable
    assert report.context is None and "too little text" in report.breaks[0]
    assert "Too few inputs" in (tmp_path / "out/index.html").read_text("utf-8")


def test_a_full_report_takes_every_model_that_a_quick_one_does(tiny_model, monkeypatch):
    monkeypatch.setattr(examining, "FULL", replace(BRIEF, ablation=True))
    assert report_model(tiny_model(), full=True).study.ablation.intact.loss > 0
    assert report_model(tiny_model().model, full=True).study.ablation is None


def test_a_long_task_of_ones_own_gets_its_curve(tiny_model, monkeypatch):
    def draw(rng, n):
        return [*rng.choice(["a", "b"], n)], n - 2

    monkeypatch.setattr(examining, "QUICK", replace(BRIEF, length_samples=2, task_multiple=192))
    task = CustomTask("long", ["a", "b"], 30, draw)
    report = report_model(TaskModel.of(tiny_model(), task))
    assert report.settings["task"] == "long" and report.lengths.lengths[-1] == 512


def test_a_model_that_matches_nothing_shows_its_closest_heads(tiny_model):
    report = report_model(tiny_model())
    leads = sorted((match.lead for match in report.study.matches), reverse=True)
    np.testing.assert_array_equal([each.match.lead for each in report.notable], leads[:2])
    assert all("matches no construction" in each.no_comparison_reason for each in report.notable)
    assert "no tokenizer" in report.no_length_reason
