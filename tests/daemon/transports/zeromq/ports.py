"""The daemon's sockets in this process, with no loop behind them."""

from contextlib import closing

from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host
from osnnd.daemon.transports.zeromq.transport import ZeroMQTransport


def open_ports(folder, **sections):
    usual = {name: {"bind": f"ipc://{folder}/{name}"} for name in ("input", "output", "control")}
    merged = {name: usual.get(name, {}) | sections.get(name, {}) for name in usual | sections}
    config = Config.model_validate(merged)
    return closing(ZeroMQTransport(config, Host("run", None, None, None, None)))
