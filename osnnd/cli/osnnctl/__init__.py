"""The `osnnctl` program."""

from collections.abc import Callable

from osnnd.cli.osnnctl import (
    classes,
    classify,
    console,
    drift,
    edits,
    enroll,
    explain,
    feedback,
    groups,
    journal,
    keys,
    learning,
    notify,
    rows,
    saving,
    send,
    status,
    swaps,
    tail,
)
from osnnd.cli.osnnctl.target import Target, targeted
from osnnd.cli.program import Version, new_app, run_app

_JOBS: dict[str, list[Callable[..., None]]] = {
    "Watch": [
        *(status.status, console.console, journal.journal, tail.tail),
        *(drift.drift, notify.notify),
    ],
    "Ask": [classify.classify, send.send, explain.explain],
    "Correct its answers": [feedback.feedback, feedback.retract, learning.review, learning.learn],
    "Teach classes": [
        *(classes.classes, groups.groups, enroll.enroll, edits.rename, edits.merge),
        *(edits.erase, edits.threshold),
    ],
    "Mend rows": [rows.rows, rows.audit, rows.remove, rows.move],
    "Replace the model": [swaps.reload, swaps.shadow, swaps.promote, swaps.rollback, swaps.history],
    "Save and secure": [saving.export, saving.backup, keys.keygen, keys.token],
}
app = new_app({heading: map(targeted, commands) for heading, commands in _JOBS.items()})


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
