"""The paper's one-hop test on a small language model."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ropeproof.verify.probe import LocalModel, probe


def one_hop(name="HuggingFaceTB/SmolLM2-135M-Instruct", lengths=(16, 32), samples=6):
    with TemporaryDirectory() as folder:
        result = probe(LocalModel(name), lengths, Path(folder, "answers.sqlite"), samples=samples)
    for row in result.rows:
        counts = {"right": round(row.accuracy * row.answered), "answered": row.answered}
        yield {"model": name, "task": row.task, "n": row.n} | counts


CASES = {"one-hop": one_hop}
