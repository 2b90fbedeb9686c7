"""The `osnnd` program."""

from osnnd.cli.osnnd.fitting import fit
from osnnd.cli.osnnd.models import evaluate, inspect, predict
from osnnd.cli.osnnd.restoring import restore
from osnnd.cli.osnnd.samples import sample
from osnnd.cli.osnnd.service import check, demo, run
from osnnd.cli.osnnd.studies import study
from osnnd.cli.program import Version, new_app, run_app

app = new_app()
for command in (fit, inspect, predict, evaluate, study, run, check, restore, sample, demo):
    app.command()(command)


@app.callback()
def _about(_version: Version = False) -> None:
    """Name feature vectors, or say that they are unknown: in files, or as a ZeroMQ service.

    Example: osnnd fit train.csv -o model.osnn && osnnd run model.osnn
    """


def main() -> None:
    run_app(app, "osnnd")
