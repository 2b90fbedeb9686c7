"""MQTT, as an output."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from osnnd.config.notify import Mqtt
from osnnd.daemon.transports.base import STALLED_SECONDS, Host, Notifier
from osnnd.daemon.transports.mqtt import home_assistant
from osnnd.daemon.transports.mqtt.broker import Broker
from osnnd.daemon.transports.mqtt.publisher import Publisher
from osnnd.daemon.transports.mqtt.topics import Message, topic
from osnnd.daemon.transports.notifying.feed import Feed
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.notifying.selection import Selection
from osnnd.daemon.transports.notifying.worker import Worker
from osnnd.wire.codec.outbound import Frames
from osnnd.wire.events import Event, Results, TrackJudged


class MqttOutput(Notifier):
    """Its public methods are the loop's."""

    def __init__(self, settings: Mqtt, state_dir: Path, host: Host) -> None:
        self._prefix, self._call_soon = settings.prefix, host.call_soon
        self._publisher = Publisher(Broker(settings, state_dir), self._prefix, self._messages_for)
        self._worker = Worker("mqtt")
        self._selection = Selection(host, settings.topics, settings.per_minute)
        self._feed = Feed(self._selection, self._worker, self._publisher.backlog, self._take)
        self._devices: set[str] = set()
        self._most_devices = home_assistant.MOST_DEVICES if settings.home_assistant else 0
        self._worker.start(self._publisher.run())

    def wants(self, topic: str) -> bool:
        return self._selection.wants(topic)

    def send(self, events: list[Event]) -> None:
        for event in events if len(self._devices) < self._most_devices else ():
            if isinstance(event, Results):
                for source, _ in event.runs:
                    self._meet(source)
            elif isinstance(event, TrackJudged):
                self._meet(event.source)
        self._feed.send(events)

    def each_second(self) -> None:
        self._feed.send_summaries()
        self._worker.call_soon_threadsafe(self._publisher.backlog.expire, time.time())

    def erase(self, is_erased: Callable[[str], bool]) -> Future[list[str]]:
        return self._worker.submit(self._publisher.erase(is_erased))

    def test(self, seconds: float, done: Callable[[dict[str, Any]], None]) -> None:
        def report() -> None:
            done({"mqtt": self.status()["mqtt"] | {"test": testing.result()}})

        test = Notification.of(self._selection.own_event("test"))
        testing = self._worker.submit(self._publisher.test(test, seconds))
        testing.add_done_callback(lambda _: self._call_soon(report))

    def status(self) -> dict[str, Any]:
        publisher = self._publisher
        counts = {
            "connected": publisher.connection is not None,
            "queued": len(publisher.backlog),
            "delivered": publisher.backlog.delivered,
            "dropped": self.dropped()["mqtt"],
            "summarised": self._selection.summarised,
            "devices": len(self._devices),
        }
        status = publisher.health.status() | counts
        if not (status["connected"] or status["error"]):
            status["state"] = "connecting"
        return {"mqtt": status}

    def dropped(self) -> dict[str, int]:
        return {"mqtt": self._feed.dropped + self._publisher.backlog.dropped}

    def close(self) -> None:
        self._feed.send_summaries(at_once=True)
        self._worker.finish(self._publisher.finish(), STALLED_SECONDS)

    def _meet(self, source: str) -> None:
        """A device is announced at its first vector, so that it is there for its first verdict."""
        if source in self._devices or len(self._devices) >= self._most_devices:
            return
        if any(self._selection.covers(name, source) for name in ("track", "label", "unknown")):
            self._devices.add(source)
            self._worker.call_soon_threadsafe(self._publisher.add_device, source)

    def _take(self, messages: list[Frames]) -> None:
        self._publisher.add(list(map(Notification.of, messages)))

    def _messages_for(self, notification: Notification) -> list[Message]:
        name, body = notification.topic, notification.body()
        messages = [Message(topic(self._prefix, name, body.get("source")), notification.data)]
        if body.get("source") in self._devices and self._is_sighting(name, body):
            messages += home_assistant.sighting(self._prefix, body)
        return messages

    def _is_sighting(self, name: str, body: dict[str, Any]) -> bool:
        """A visit or a vector counts once, however many of the topics tell of it."""
        if name == "track":
            return bool(body["kind"] != "end")
        if body.get("track") is not None and self._selection.covers("track", body["source"]):
            return False
        return name == ("label" if self._selection.covers("label", body["source"]) else "unknown")
