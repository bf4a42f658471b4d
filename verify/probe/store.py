"""The answers file: an SQLite database that takes each reply as it arrives."""

import hashlib
import json
import sqlite3
import threading
from contextlib import ExitStack
from pathlib import Path

from ropeproof.theory import InputError, RunError
from ropeproof.verify.support.places import check_file

APPLICATION_ID = int.from_bytes(b"RoPE")
FORMAT = 1

_ANOTHER = "Choose another `answers=`."
_CREATE = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS replies (
    respondent TEXT, prompt TEXT, reply TEXT NOT NULL, PRIMARY KEY (respondent, prompt)
);
COMMIT;
"""


class ReplyStore:
    """The replies of one respondent. Only a hash of `identity` is written. Threads may share it."""

    def __init__(self, path: Path, identity: object, commit: str | None = None) -> None:
        check_file(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._respondent = _digest(identity)
        self._lock = threading.Lock()
        with ExitStack() as if_refused:
            try:
                self._database = sqlite3.connect(
                    path, isolation_level=None, check_same_thread=False
                )
                if_refused.callback(self.close)
                self._check_format()
            except sqlite3.Error as error:
                raise InputError(f"Cannot open {path}: {error}. {_ANOTHER}") from error
            if_refused.pop_all()
        if commit:  # the first one seen owns the name's replies. The empty prompt holds it.
            self._run("INSERT OR IGNORE INTO replies VALUES (?, '', ?)", commit)
            if self.replies()[""] != commit:
                self._respondent = _digest([identity, commit])

    def replies(self) -> dict[str, str]:
        """Each saved prompt's reply."""
        return dict(self._run("SELECT prompt, reply FROM replies WHERE respondent = ?"))

    def save(self, prompt: str, reply: str) -> None:
        self._run("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", prompt, reply)

    def close(self) -> None:
        self._database.close()

    def _check_format(self) -> None:
        if self._path.stat().st_size == 0:
            self._database.executescript(_CREATE)
        owner, version = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version")
        )
        if owner != APPLICATION_ID:
            raise InputError(f"{self._path} already holds something else. {_ANOTHER}")
        if version != FORMAT:
            raise InputError(f"{self._path} has format {version}, not {FORMAT}. Upgrade ropeproof.")

    def _run(self, statement: str, *values: str) -> list[tuple[str, str]]:
        try:
            with self._lock:
                return self._database.execute(statement, (self._respondent, *values)).fetchall()
        except sqlite3.Error as error:
            raise RunError(f"Cannot use {self._path}: {error}. Check the file and disk.") from error


def _digest(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
