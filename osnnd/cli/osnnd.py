"""The `osnnd` program."""

from osnnd.cli.fit_command import fit
from osnnd.cli.model_commands import evaluate, inspect, predict
from osnnd.cli.program import Version, new_app, run_app
from osnnd.cli.restore_command import restore
from osnnd.cli.sample_command import sample
from osnnd.cli.service_commands import check, demo, run
from osnnd.cli.study_command import study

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
