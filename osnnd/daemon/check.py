"""Whether a daemon could start. It loads no compiled code, whose cache would be a write."""

from osnnd.backends import require_ray
from osnnd.config.endpoints import ipc_path
from osnnd.config.schema import Config
from osnnd.daemon.transports.zeromq import open_files
from osnnd.daemon.transports.zeromq.access import Access
from osnnd.daemon.transports.zeromq.outgoing import require_files_for
from osnnd.daemon.transports.zeromq.sockets import require_socket_or_nothing
from osnnd.model import Model, load
from osnnd.model.edits.classes import blank_model


def configured_model(config: Config) -> Model:
    if config.model is None:
        return blank_model(**config.empty.model_dump())
    return load(config.model, config.limits.model_bytes)


def check(config: Config) -> Model:
    """Refuse what `run` would refuse, as far as that shows without binding, locking or writing."""
    access = Access(config.security)
    for endpoint in (*config.input.bind, *config.output.bind):
        access.checks_users(endpoint, "data")
    require_files_for(config.input.connect, open_files.hard_limit())
    if config.compute.backend == "ray":
        require_ray()
    for endpoint in (*config.input.bind, *config.output.bind, config.control.bind or ""):
        if path := ipc_path(endpoint):
            require_socket_or_nothing(path)
    model = configured_model(config)
    _ = model.gallery  # which refuses rows that the metric cannot use
    return model
