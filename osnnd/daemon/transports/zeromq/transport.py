"""The input, output, request and control sockets, bound together and closed together."""

from typing import Any

from osnnd.config.endpoints import ipc_path
from osnnd.config.schema import Config
from osnnd.daemon.transports.base import Host, Transport
from osnnd.daemon.transports.zeromq import open_files
from osnnd.daemon.transports.zeromq.access import Access
from osnnd.daemon.transports.zeromq.control import ControlSocket
from osnnd.daemon.transports.zeromq.input import InputSockets
from osnnd.daemon.transports.zeromq.outgoing import require_files_for
from osnnd.daemon.transports.zeromq.output import OutputSocket
from osnnd.daemon.transports.zeromq.requests import RequestSocket
from osnnd.daemon.transports.zeromq.sockets import Sockets, require_socket_or_nothing


class ZeroMQTransport(Transport):
    """Vectors come by SUB or PULL, events leave by XPUB, and requests come by ROUTER."""

    input: InputSockets
    output: OutputSocket

    def __init__(self, config: Config, host: Host) -> None:
        self._config = config
        self._sockets = Sockets(Access(config.security))
        try:
            self._control = ControlSocket(self._sockets, config, host.dispatch)
            self.output = OutputSocket(self._sockets, config.output, host.run)
            self.input = InputSockets(self._sockets, config)
            self._requests = RequestSocket(self._sockets, config, host)
        except BaseException:
            self._sockets.admission.start()  # unread monitors could hold up the closing
            self._sockets.close()
            raise
        self._sockets.admission.start()
        self.handlers = {self._control.socket: self._control.serve}
        self.askers = {self._requests.socket: self._requests.serve} if self._requests.bound else {}

    @classmethod
    def check(cls, config: Config) -> None:
        access = Access(config.security)
        bound = *config.input.bind, *config.output.bind, *config.request_endpoints()
        for endpoint in bound:
            access.checks_users(endpoint, "data")
        require_files_for(config.input.connect, open_files.hard_limit())
        for path in filter(None, map(ipc_path, (*bound, config.control.bind or ""))):
            require_socket_or_nothing(path)

    def endpoints(self) -> dict[str, Any]:
        return {
            "input": self.input.bound,
            "input_connect": self._config.input.connect,
            "input_socket": self._config.input.socket,
            "input_sources": self._config.input.sources,
            "output": self.output.bound,
            "request": self._requests.bound,
            "control": self._control.bound,
            "data_curve": self._config.security.data_keys_dir is not None,
        }

    def each_second(self) -> None:
        # Whoever gets a heartbeat may take its earlier subscriptions to be in force.
        self.output.read_subscriptions()
        self.input.mend_links()
        self._requests.forget_what_was_read()

    def close(self) -> None:
        self._requests.serve()  # which now refuses them
        self._sockets.close(last=(self.output.socket, self.output.close))
