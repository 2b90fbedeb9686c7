"""The `osnnctl` program."""

from osnnd.cli.backup_command import backup
from osnnd.cli.control_commands import history, promote, reload, rollback, shadow
from osnnd.cli.drift_commands import drift, explain, feedback
from osnnd.cli.edit_commands import enroll, erase, export, merge, rename, threshold
from osnnd.cli.group_commands import groups
from osnnd.cli.keygen_command import keygen
from osnnd.cli.program import Version, new_app, run_app
from osnnd.cli.status import status
from osnnd.cli.stream_commands import send, tail
from osnnd.cli.target import Target, targeted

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
