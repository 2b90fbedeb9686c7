"""Run trials through joblib, skipping what the journal already holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from osnnd.core.types import Progress
from osnnd.study.journal import Journal
from osnnd.study.methods import Entry
from osnnd.study.results import Result
from osnnd.study.trial import Trial

_Found: TypeAlias = dict[Entry, list[Result]]

_TRIALS_A_WORKER = 4  # in each round, for back ends that return only whole rounds


def run_trials(
    trials: Sequence[Trial],
    journal: Journal | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Result]:
    """The results in the order of the trials and their entries, whether saved or fresh."""
    found: list[_Found] = []
    pending: dict[int, Trial] = {}
    for index, trial in enumerate(trials):
        saved = {entry: journal and journal.load(trial, entry) for entry in trial.entries}
        found.append({entry: results for entry, results in saved.items() if results})
        if missing := tuple(entry for entry in trial.entries if entry not in found[index]):
            pending[index] = replace(trial, entries=missing)

    done = len(trials) - len(pending)
    if progress:
        progress(done, len(trials))
    for index, fresh in _in_parallel(pending, jobs):
        if journal:
            journal.save(trials[index], fresh)
        found[index] |= fresh
        done += 1
        if progress:
            progress(done, len(trials))
    return [
        result
        for trial, results in zip(trials, found, strict=True)
        for entry in trial.entries
        for result in results[entry]
    ]


def _in_parallel(trials: dict[int, Trial], jobs: int | None) -> Iterator[tuple[int, _Found]]:
    tasks = [delayed(_run)(index, trial) for index, trial in trials.items()]
    try:
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
    except ValueError:  # some back ends, such as Ray's, only return whole lists
        size = _TRIALS_A_WORKER * effective_n_jobs(jobs)
        for start in range(0, len(tasks), size):
            yield from Parallel(jobs, batch_size=1)(tasks[start : start + size])
    else:
        yield from parallel(tasks) if tasks else ()


def _run(index: int, trial: Trial) -> tuple[int, _Found]:
    with threadpool_limits(1):  # BLAS rounds by its number of threads, and that breaks ties
        return index, trial.run()
