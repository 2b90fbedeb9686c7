"""The `osnnctl` program."""

from osnnd.cli.osnnctl import (
    backup,
    classes,
    classify,
    console,
    drift,
    edits,
    explain,
    feedback,
    groups,
    journal,
    keygen,
    learning,
    notify,
    retract,
    rows,
    send_and_tail,
    status,
    swaps,
)
from osnnd.cli.osnnctl.target import Target, targeted
from osnnd.cli.program import Version, new_app, run_app

app = new_app()
for command in (
    *(status.status, drift.drift, feedback.feedback, explain.explain, journal.journal),
    *(swaps.reload, swaps.rollback, swaps.history, swaps.shadow, swaps.promote),
    *(groups.groups, edits.enroll, edits.rename, edits.merge, edits.threshold, edits.erase),
    *(rows.rows, rows.audit, rows.remove, rows.move, learning.learn, learning.review),
    *(edits.export, backup.backup, classify.classify, send_and_tail.send, send_and_tail.tail),
    *(classes.classes, retract.retract, console.console),
    *(notify.notify, keygen.keygen, keygen.token),
):
    app.command()(targeted(command))


@app.callback()
@targeted
def _main(_target: Target, _version: Version = False) -> None:
    """Watch and control a running osnnd.

    osnnctl finds the daemon by --control, by --config or by $OSNND_CONTROL, in that order. Without
    those, it tries the default socket of your own daemon, and then that of the system service.

    The exit code is 0 on success, 1 if the command was refused, 2 for wrong usage, 3 if the daemon
    is unreachable, and 4 if the command was sent but not answered.

    Example: osnnctl status
    """


def main() -> None:
    run_app(app, "osnnctl")
