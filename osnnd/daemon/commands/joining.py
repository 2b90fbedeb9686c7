"""Join the active model's segments, after the edit that made that worth doing has been answered."""

from osnnd.daemon.commands.handlers import Change, Job, change
from osnnd.model import Model
from osnnd.wire.commands import Edit


class Join(Edit):
    """The daemon asks this of itself. The model keeps its id, its rows and its answers."""


def needs_joining(model: Model) -> bool:
    return model.table.first_to_join() is not None


@change.register
def join(request: Join, job: Job) -> Change:
    table = job.served.active.table
    if (first := table.first_to_join()) is None:
        return job.unchanged()
    return job.serve(job.served.active.recut(table.joined(first)), job.store.state)
