"""Results are saved as they come, so that a study can be stopped and resumed.

Each is stored under a hash of its inputs: the data, the options, the draw, the entry, and
the code. So a result is never reused where it would come out differently.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import sklearn

from osnnd.study.draws import StudySet
from osnnd.study.methods import Entry
from osnnd.study.results import Result
from osnnd.study.trial import Trial

JOURNAL = "journal.jsonl"


class Journal:
    """An append-only file of results, from which a stopped study resumes."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL
        self._records: dict[str, Any] = {}
        self._fingerprint = lru_cache(None)(StudySet.fingerprint)
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # a line that a stop cut short
                self._records |= json.loads(line)

    def load(self, trial: Trial, entry: Entry) -> list[Result] | None:
        with suppress(KeyError, TypeError):
            records = self._records[self._key(trial, entry)]
            return [Result(dataset=trial.data.name, entry=entry, **record) for record in records]
        return None

    def save(self, trial: Trial, found: dict[Entry, list[Result]]) -> None:
        records = {
            self._key(trial, entry): [
                {k: v for k, v in vars(result).items() if k not in ("dataset", "entry")}
                for result in results
            ]
            for entry, results in found.items()
        }
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(records))  # the last line may have been left unfinished

    def _key(self, trial: Trial, entry: Entry) -> str:
        inputs = [
            _code_fingerprint(),
            self._fingerprint(trial.data),
            trial.known_count,
            trial.number,
            asdict(entry),
            asdict(trial.protocol),
            asdict(trial.options),
        ]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


@cache
def _code_fingerprint() -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{np.__version__} {sklearn.__version__}".encode())
    for source in sorted([*package.glob("core/**/*.py"), *package.glob("study/**/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()
