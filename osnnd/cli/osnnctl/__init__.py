"""The `osnnctl` program."""

from osnnd.cli.osnnctl.accuracy import drift, explain, feedback
from osnnd.cli.osnnctl.backups import backup
from osnnd.cli.osnnctl.edits import enroll, erase, export, merge, rename, threshold
from osnnd.cli.osnnctl.grouping import groups
from osnnd.cli.osnnctl.keys import keygen
from osnnd.cli.osnnctl.overview import status
from osnnd.cli.osnnctl.streaming import send, tail
from osnnd.cli.osnnctl.swaps import history, promote, reload, rollback, shadow
from osnnd.cli.osnnctl.target import Target, targeted
from osnnd.cli.program import Version, new_app, run_app

app = new_app()
for command in (
    *(status, drift, feedback, explain),
    *(reload, rollback, history, shadow, promote),
    *(groups, enroll, rename, merge, threshold, erase, export),
    *(backup, send, tail, keygen),
):
    app.command()(targeted(command))


@app.callback()
@targeted
def _about(_target: Target, _version: Version = False) -> None:
    """Watch and steer a running osnnd.

    The daemon is found by --control, --config, $OSNND_CONTROL, then the default places of your
    own daemon and of the system service.

    Exit codes: 0 done, 1 refused, 2 usage, 3 daemon unreachable, 4 sent but unanswered.

    Example: osnnctl status
    """


def main() -> None:
    run_app(app, "osnnctl")
