"""One configured webhook, put together."""

from typing import Any

from osnnd.config import notify
from osnnd.daemon.transports.base import Host
from osnnd.daemon.transports.notifying.feed import Feed
from osnnd.daemon.transports.notifying.health import Health
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.notifying.selection import Selection
from osnnd.daemon.transports.notifying.worker import Worker
from osnnd.daemon.transports.webhooks.delivery import Delivery
from osnnd.daemon.transports.webhooks.poster import Poster
from osnnd.daemon.transports.webhooks.saver import Saver
from osnnd.wire.codec.outbound import Frames

_KINDS_FOR_PEOPLE = ("verdict", "change", "alarm", "clear")
_PER_MINUTE_FOR_PEOPLE, _PER_MINUTE_FOR_PROGRAMS = 20, 600


class Webhook:
    """`key` names its messages in the outbox."""

    def __init__(
        self,
        settings: notify.Webhook,
        name: str,
        key: str,
        host: Host,
        saver: Saver,
        worker: Worker,
    ) -> None:
        self.name = name
        self._key, self._format, self._saver = key, settings.format, saver
        for_people = settings.format != "json"
        usual_rate = _PER_MINUTE_FOR_PEOPLE if for_people else _PER_MINUTE_FOR_PROGRAMS
        selection = Selection(
            host,
            settings.topics,
            settings.per_minute or usual_rate,
            for_people,
            only_unknown=settings.only == "unknown",
            kinds=settings.kinds or (_KINDS_FOR_PEOPLE if for_people else None),
        )
        self.backlog = saver.backlog_for(key, settings.keep_seconds)
        self.feed = Feed(selection, worker, self.backlog, self._take)
        health = Health(name, notify.origin(settings.url))
        self.delivery = Delivery(Poster(settings), self.backlog, health)

    @property
    def dropped(self) -> int:
        return self.feed.dropped + self.backlog.dropped

    def status(self) -> dict[str, Any]:
        return self.delivery.status() | {
            "format": self._format,
            "queued": len(self.backlog),
            "delivered": self.backlog.delivered,
            "dropped": self.dropped,
            "summarised": self.feed.selection.summarised,
            "outbox_error": self._saver.error,
        }

    def _take(self, messages: list[Frames]) -> None:
        """A sentence has no use for `meta`, so pictures are not stored for it."""
        notifications = [Notification.of(message, self._format == "json") for message in messages]
        self._saver.add(self._key, notifications)
        self.delivery.add(notifications)
