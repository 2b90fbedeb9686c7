"""What the daemon needs of a back end."""

from concurrent.futures import Future
from typing import Any, Protocol, runtime_checkable

from osnnd.core.search.neighbours import Neighbours
from osnnd.core.types import Floats
from osnnd.model import Model


class Backend(Protocol):
    """Finds the neighbours of vectors under a model, with the same answers wherever it runs."""

    def adopt(self, model: Model) -> Model:
        """The model, so that every search of it, or of an edit of it, runs on this back end."""

    def prepare(self, model: Model) -> None:
        """Do everything slow that a first search would do, or refuse. Safe to call off the loop."""

    def begin_serving(self) -> None:
        """Start-up is over, and from now on nothing may hold up the loop."""

    def keep_only(self, models: list[Model]) -> None:
        """Let go of every other model that was prepared."""

    def search(self, model: Model, vectors: Floats) -> Neighbours:
        """Search in this thread."""

    def status(self) -> dict[str, Any]: ...

    def close(self) -> None: ...


@runtime_checkable
class RemoteBackend(Backend, Protocol):
    """A back end that answers later, and can take several blocks at once."""

    blocks_in_flight: int

    def submit(self, model: Model, vectors: Floats) -> Future[Neighbours]:
        """Returns at once. The future gets its answer even if the remote search fails."""
