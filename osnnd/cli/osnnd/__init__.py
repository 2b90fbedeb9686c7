"""The `osnnd` program."""

from osnnd.cli.osnnd import daemon, fit, model_files, restore, sample
from osnnd.cli.osnnd.studies import study
from osnnd.cli.program import Version, new_app, run_app

app = new_app()
for command in (
    *(fit.fit, model_files.inspect, model_files.predict, model_files.evaluate),
    *(model_files.audit, study),
    *(daemon.run, daemon.check, restore.restore, sample.sample, daemon.demo),
):
    app.command()(command)


@app.callback()
def _main(_version: Version = False) -> None:
    """Name feature vectors, or say that they are unknown: in files, or as a ZeroMQ service.

    Example: osnnd fit train.csv -o model.osnn && osnnd run model.osnn
    """


def main() -> None:
    run_app(app, "osnnd")
