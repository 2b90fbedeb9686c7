"""What the loop asks of a transport, and what a transport may use of the daemon."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from osnnd.config.schema import Config
from osnnd.daemon.latency import Latency
from osnnd.daemon.wakeup import CallSoon
from osnnd.errors import Refused
from osnnd.wire.commands import Request
from osnnd.wire.events import Event
from osnnd.wire.messages import Message
from osnnd.wire.pictures import Picture
from osnnd.wire.questions import Question

if TYPE_CHECKING:  # it loads numba, which `osnnd check` must not
    from osnnd.engine import Measurements

STALLED_SECONDS = 10.0
"""At a stop, how long an output that must lose nothing waits for a reader that has stalled."""

Pollable: TypeAlias = Any
"""A file descriptor or a ZeroMQ socket."""

Handlers: TypeAlias = Mapping[Pollable, Callable[[], None]]
Reply: TypeAlias = Callable[[dict[str, Any] | Refused], None]


class Input(Protocol):
    """A source of vectors and truths. It is polled only while the daemon has room for more."""

    sockets: list[Pollable]

    def read(self, ready: list[Pollable], room: float, busy: bool) -> Iterator[Message]:
        """What has already arrived, up to `room` bytes. If `busy`, the next read may be far off."""


class Output:
    """A taker of events. None of its methods may block, but for `backup_files`."""

    handlers: Handlers = MappingProxyType({})
    """Run before any input is read, so that a new subscriber misses nothing."""

    @property
    def unsent(self) -> int:
        """How much a slow reader holds back. While there is any, the daemon takes no input."""
        return 0

    def wants(self, topic: str) -> bool:
        """Whether anyone may be listening to this kind of topic, such as "unknown"."""
        return False

    def send(self, events: list[Event]) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Try again to send what is held back."""

    def erase(self, is_erased: Callable[[str], bool]) -> Future[list[str]] | None:
        """Forget what it holds under these names. Any thread may ask `is_erased`.

        If that takes time, the future then gives the files that should have changed and did not.
        """
        return None

    def backup_files(self) -> dict[str, bytes]:
        """Its files by name, after all earlier calls. It may block, so it is not for the loop."""
        return {}

    def status(self) -> dict[str, Any]:
        """Keys for `status`."""
        return {}

    def dropped(self) -> dict[str, int]:
        """For each queue of its own, by name, how many events it has given up."""
        return {}


class Notifier(Output):
    """An output that calls out to others, and so can be tested."""

    def test(self, seconds: float, done: Callable[[dict[str, Any]], None]) -> None:
        """Send a test event. Within `seconds`, the loop gives `done` the status and outcome."""
        raise NotImplementedError


class ConsoleOutput(Output):
    """An output that people watch in a browser."""

    def login_link(self) -> dict[str, Any]:
        """The `url` that logs one browser in, and the time when it `expires`."""
        raise NotImplementedError


class Watched(Protocol):
    """What a transport may use of the pipeline, on the loop's thread."""

    unsent: int
    is_stopping: bool
    latency: Latency
    outputs: list[Output]

    @property
    def model_id(self) -> str: ...

    def measurements(self) -> "Measurements": ...

    def ask(self, question: Question) -> None: ...

    def count_dropped(self, reason: str) -> None: ...


class PictureSource(Protocol):
    """The pictures in `meta`, for a page to show."""

    def key_for(self, meta: Any) -> str | None: ...

    def read(self, key: str) -> Picture | None:
        """It may wait for the disk."""


@dataclass(frozen=True)
class Host:
    """The daemon, as a transport sees it. Only `call_soon` and `pictures` are for other threads."""

    run: str
    call_soon: CallSoon
    dispatch: Callable[[Request, Reply], None]
    pipeline: Watched
    pictures: PictureSource


class Transport:
    """One way to reach the daemon. It is open from the moment that it is made."""

    input: Input | None = None
    output: Output | None = None
    handlers: Handlers = MappingProxyType({})
    """Run between blocks when their sockets are readable, even while input is blocked."""
    askers: Handlers = MappingProxyType({})
    """Run before a block is taken, even while input is blocked. They pass questions to `ask`."""

    def __init__(self, config: Config, host: Host) -> None:
        raise NotImplementedError

    @classmethod
    def check(cls, config: Config) -> None:
        """Refuse what opening would refuse, as far as that shows without binding or writing."""

    def endpoints(self) -> dict[str, Any]:
        """Where it listens, for `status` and the log."""
        return {}

    @property
    def is_receiving(self) -> bool:
        """Whether a request has begun to arrive, for which a stop should wait a little."""
        return False

    def each_second(self) -> None:
        """It is called just after a heartbeat has been sent."""

    def close(self) -> None:
        """Release everything, once what was sent has been delivered as far as it can be."""
