"""All of the daemon's sockets, bound together and closed together."""

import time
from typing import Any

from osnnd.config.schema import Config
from osnnd.daemon.access import Access
from osnnd.daemon.control import ControlPort
from osnnd.daemon.inlet import Inlet
from osnnd.daemon.logs import log
from osnnd.daemon.outlet import Outlet
from osnnd.daemon.sockets import Sockets
from osnnd.engine.throttle import Throttle


class Ports:
    def __init__(self, config: Config, access: Access, run: str) -> None:
        self._config = config
        self._access = access
        self._sockets = Sockets(access)
        self._denial_logs = Throttle(per_second=0.2, burst=10)
        self.zap = self._sockets.zap
        try:
            self.control = ControlPort(self._sockets, config)
            self.outlet = Outlet(self._sockets, config.output, run)
            self.inlet = Inlet(self._sockets, config)
        except BaseException:
            self.close()
            raise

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

    def authenticate(self) -> None:
        stranger = self._access.answer(self.zap)
        if stranger and self._denial_logs.allows(time.monotonic()):
            log.warning("key_refused", **stranger)

    def close(self) -> None:
        self._sockets.close()
