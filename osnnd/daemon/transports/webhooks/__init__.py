"""Webhooks. The loop picks their events; one other thread stores and posts them."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host, Transport
from osnnd.errors import missing_extra
from osnnd.store.outbox import Outbox

if TYPE_CHECKING:
    from osnnd.daemon.transports.webhooks.output import Webhooks


class WebhookTransport(Transport):
    """It needs its library only if a webhook is configured."""

    def __init__(self, config: Config, host: Host) -> None:
        self._webhooks: Webhooks | None = None
        outbox = Outbox(config.state_dir)
        if config.webhook:
            from osnnd.daemon.transports.webhooks import output

            self.output = self._webhooks = output.Webhooks(config.webhook, outbox, host)
            host.call_soon(self._webhooks.start)  # once an erasure that was cut short is finished
        else:
            outbox.delete()  # or its names would stay for good, where no erasure reaches them

    @classmethod
    def check(cls, config: Config) -> None:
        if config.webhook:
            if not find_spec("httpx"):
                raise missing_extra("A webhook", "notify")
            from osnnd.daemon.transports.webhooks.poster import Poster

            for settings in config.webhook:
                Poster(settings)

    def each_second(self) -> None:
        if self._webhooks:
            self._webhooks.each_second()

    def close(self) -> None:
        if self._webhooks:
            self._webhooks.close()
