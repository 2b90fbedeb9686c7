"""`osnnd study`: the papers' experiments, on the user's own data."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from osnnd import __version__
from osnnd.cli.data_options import Reading, reads_data
from osnnd.cli.osnnd.fit_options import Metric, Scale, number_or_auto, share
from osnnd.cli.terminal import Json, progress, say_json, tell
from osnnd.errors import Refused
from osnnd.names import normal_name

if TYPE_CHECKING:
    from osnnd.study.draws import StudySet
    from osnnd.study.experiments import Experiment
    from osnnd.study.report.findings import Findings
    from osnnd.study.trial import Trial

ExperimentName = Literal[
    "main",
    "lambda",
    "simulated",
    "variants",
    "tnn",
    "openness",
    "detection",
    "intent",
    "regions",
    "surfaces",
]

_DEFAULT_UNKNOWN_LABEL = "oos"


def _jobs(value: int) -> int:
    if value < 1 and value != -1:
        raise typer.BadParameter("give a number from 1, or -1 for every core.")
    return value


@reads_data
def study(
    reading: Reading,
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="DATA...", help="Labelled feature files.")
    ] = None,
    experiment: Annotated[
        ExperimentName,
        typer.Option(help="What to measure. docs/reference/study.md describes each."),
    ] = "main",
    methods: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Such as osnn,evm,pi-svm; or paper, or all."),
    ] = None,
    known: Annotated[
        str | None, typer.Option(metavar="N,N", help="Counts of known classes. Usually 3,6,9,12.")
    ] = None,
    draws: Annotated[int, typer.Option(min=1, max=10_000, help="For each count.")] = 3,
    search: Annotated[
        Literal["open", "closed", "both"], typer.Option(help="How the baselines are tuned.")
    ] = "open",
    scale: Annotated[Scale, typer.Option(help="The same for every method.")] = "minmax",
    paper_scaling: Annotated[
        bool,
        typer.Option(
            "--paper-scaling", help="Learn the scaling from test rows too, as the OSNN paper does."
        ),
    ] = False,
    metric: Annotated[
        Metric, typer.Option(help="Most embeddings want cosine, with --scale none.")
    ] = "euclidean",
    split: Annotated[
        str | None, typer.Option(metavar="COL", help="A column that marks rows train or test.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="Rows that share its value stay on one side.")
    ] = None,
    unknown_label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A label that is never known. Repeatable. Default: oos."),
    ] = None,
    target_aus: Annotated[
        float | None, typer.Option(callback=share, help="The AUS that the osnn methods aim for.")
    ] = None,
    target_aks: Annotated[
        float | None, typer.Option(callback=share, help="The AKS that the osnn methods aim for.")
    ] = None,
    max_distance: Annotated[
        str | None, typer.Option(metavar="D|auto", help="The osnn methods' gate on distance.")
    ] = None,
    priors: Annotated[
        str | None,
        typer.Option(metavar="english|FILE", help="Also run pi-svm and pi-osvm with class priors."),
    ] = None,
    train_rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Learn from at most N rows a class.")
    ] = None,
    test_rows: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Test on at most N rows a class.")
    ] = None,
    baseline_rows: Annotated[
        int,
        typer.Option("--rival-rows", min=1, metavar="N", help="The most rows for a baseline."),
    ] = 6_000,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds the draws.")] = 0,
    jobs: Annotated[int, typer.Option(callback=_jobs, help="Draws at once; -1: every core.")] = -1,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the draws on this Ray cluster; or auto."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For CSV, plots and a report. A study resumes from it."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare OSNN with its baselines, as the papers do.

    Example: osnnd study faces.npz --methods osnn,evm,pi-svm --draws 10 --out study
    """
    is_synthetic = experiment in ("regions", "surfaces")
    counts, gate = _counts(known), number_or_auto(max_distance, "--max-distance")
    if not (data or is_synthetic):
        raise typer.BadParameter("give at least one file.", param_hint="DATA")
    if target_aus and target_aks:
        raise typer.BadParameter("give only one of --target-aus and --target-aks.")
    from osnnd.backends.cluster.jobs import joblib_on_ray
    from osnnd.cli.osnnd import study_output
    from osnnd.study import synthetic
    from osnnd.study.experiments import EXPERIMENTS, entries_for, plan
    from osnnd.study.methods import Options
    from osnnd.study.priors import read_priors

    weights = read_priors(priors) if priors and not is_synthetic else None
    options = Options(
        seed=seed,
        metric=metric,
        scale="none" if paper_scaling else scale,
        whiten=scale == "whiten",
        max_distance=gate,
        target_aus=target_aus,
        target_aks=target_aks,
        train_rows=train_rows,
        test_rows=test_rows,
        baseline_rows=baseline_rows,
        priors=weights,
    )
    names = _words(methods) or (("all",) if is_synthetic else EXPERIMENTS[experiment].methods)
    entries = entries_for(
        names, ("open", "closed") if search == "both" else [search], bool(weights)
    )
    facts: dict[str, object] = {"osnnd": __version__, "experiment": experiment, "seed": seed}
    if is_synthetic:
        if data:
            tell(f"The {experiment} experiment makes its own points, so DATA is not read.")
        study_output.prepare(out, [])
        is_regions = experiment == "regions"
        findings = synthetic.regions(entries, options) if is_regions else synthetic.surfaces(seed)
    else:
        of_whole_set: Scale = scale if paper_scaling else "none"
        sets = _read(data or [], reading, of_whole_set, metric, split, group, unknown_label)
        trials, notes = plan(EXPERIMENTS[experiment], sets, entries, counts, draws, options)
        study_output.prepare(out, data or [])
        with nullcontext(jobs) if ray is None else joblib_on_ray(ray, jobs) as workers:
            findings = _run(EXPERIMENTS[experiment], trials, notes, out, workers)
        facts |= {
            "draws": draws,
            "scale": scale,
            "scaling learnt from": "all rows" if paper_scaling else "training rows",
            "metric": metric,
            "split column": split,
            "group column": group,
            "target AUS": target_aus,
            "target AKS": target_aks,
            "greatest distance": gate,
            "priors": priors,
            "most training rows a class": train_rows,
            "most test rows a class": test_rows,
            **{f"set {index}": one.summary() for index, one in enumerate(sets, 1)},
        }

    if as_json:
        say_json({"experiment": experiment, **findings.record()})
    else:
        study_output.show(findings)
    if out:
        study_output.save(out, findings, facts)
    elif is_synthetic:
        tell("Give --out DIR for the plot.")


def _run(
    experiment: "Experiment", trials: list["Trial"], notes: list[str], out: Path | None, jobs: int
) -> "Findings":
    from osnnd.cli.osnnd.study_output import writing
    from osnnd.study.journal import Journal
    from osnnd.study.report.findings import findings_of
    from osnnd.study.results import distinct_notes
    from osnnd.study.runner import run_trials

    for note in notes:
        tell(note)
    if not trials:
        raise Refused("bad_option", "No count is left to study. Give a smaller one with --known.")
    with writing(out), progress() as step:
        results = run_trials(trials, Journal(out) if out else None, jobs, step("Draws"))
    for remark in (later := distinct_notes(results)):
        tell(remark)
    return findings_of(experiment, results, [*notes, *later])


def _words(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").split()


def _counts(text: str | None) -> list[int]:
    words = _words(text)
    if text is not None and not (words and all(w.isdecimal() and len(w) < 10 for w in words)):
        raise typer.BadParameter("give whole numbers, as in 3,6,9,12.", param_hint="--known")
    return list(map(int, words))


def _read(
    paths: Sequence[Path],
    reading: Reading,
    scale: Scale,
    metric: Metric,
    split: str | None,
    group: str | None,
    unknown_labels: list[str] | None,
) -> list["StudySet"]:
    from osnnd.core.transforms import Scaling
    from osnnd.study.draws import StudySet

    sets = []
    paths = list({path.resolve(): path for path in paths}.values())
    unknown_labels = unknown_labels and list(map(normal_name, unknown_labels))
    stems = [path.stem for path in paths]
    for path in paths:
        found = reading.read(path, extra_columns=list(dict.fromkeys(filter(None, [split, group]))))
        sets.append(
            StudySet.of(
                path.stem if stems.count(path.stem) == 1 else str(path),
                found.vectors,
                found.labels,
                Scaling.learn(found.vectors, scale, metric),
                split=found.extras[split] if split else None,
                groups=found.extras[group] if group else None,
                unknown_labels=unknown_labels or [_DEFAULT_UNKNOWN_LABEL],
            )
        )
    for label in unknown_labels or ():
        if label and not any(label in one.classes for one in sets):
            tell(f"Warning: no row has the label {label!r}. Check how it is spelled.")
    return sets
