"""All of the daemon's sockets, bound together and closed together."""

from typing import Any

from osnnd.config.schema import Config
from osnnd.daemon.transports.zeromq.access import Access
from osnnd.daemon.transports.zeromq.control import ControlPort
from osnnd.daemon.transports.zeromq.input import Inlet
from osnnd.daemon.transports.zeromq.output import Outlet
from osnnd.daemon.transports.zeromq.sockets import Sockets


class Ports:
    def __init__(self, config: Config, access: Access, run: str) -> None:
        self._config = config
        self._sockets = Sockets(access)
        try:
            self.control = ControlPort(self._sockets, config)
            self.outlet = Outlet(self._sockets, config.output, run)
            self.inlet = Inlet(self._sockets, config)
        except BaseException:
            self._sockets.admission.start()  # unread monitors could hold up the closing
            self._sockets.close()
            raise
        self._sockets.admission.start()

    def endpoints(self) -> dict[str, Any]:
        return {
            "input": self.inlet.bound,
            "input_connect": self._config.input.connect,
            "input_socket": self._config.input.socket,
            "input_sources": self._config.input.sources,
            "output": self.outlet.bound,
            "control": self.control.bound,
            "data_curve": self._config.security.data_keys_dir is not None,
        }

    def close(self) -> None:
        self._sockets.close(last=(self.outlet.socket, self.outlet.close))
