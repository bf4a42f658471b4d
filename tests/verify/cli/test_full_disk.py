import errno
import os

import pytest

from ropeproof.verify.support import files


@pytest.mark.parametrize("output", ["--csv=full.csv", "--plot=full.svg", "--proof=full.v"])
def test_the_result_is_shown_before_its_files_are_written(output, cli, tmp_path, monkeypatch):
    def full(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(files, "_staging", full)
    outcome = cli("discrepancy", "index", "--lengths", 8, "--bound", "worst > 0", output)
    assert outcome.status == 1 and os.strerror(errno.ENOSPC) in outcome.err
    assert outcome.answer.startswith("Proved")
