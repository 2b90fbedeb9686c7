"""The `osnnd` program."""

from osnnd.cli.osnnd import daemon, fit, init, model_files, restore, sample
from osnnd.cli.osnnd.studies import study
from osnnd.cli.program import Version, new_app, run_app

app = new_app(
    {
        "Get started": (daemon.demo, init.init, sample.sample),
        "Work with model files": (
            *(fit.fit, model_files.inspect, model_files.predict, model_files.evaluate),
            *(model_files.audit, study),
        ),
        "Run the daemon": (daemon.run, daemon.check, restore.restore),
    }
)


@app.callback()
def _main(_version: Version = False) -> None:
    """Name feature vectors, or say that they are unknown: in files, or as a ZeroMQ service.

    Example: osnnd fit train.csv -o model.osnn && osnnd run model.osnn
    """


def main() -> None:
    run_app(app, "osnnd")
