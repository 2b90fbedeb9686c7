"""Whether a daemon could start. It loads no compiled code, whose cache would be a write."""

from osnnd.backends import require_ray
from osnnd.config.schema import Config
from osnnd.daemon.transports import TRANSPORTS
from osnnd.model import Model, load, load_mapped
from osnnd.model.edits.classes import blank_model


def configured_model(config: Config) -> Model:
    if config.model is None:
        return blank_model(**config.empty.model_dump())
    return load(config.model, config.limits.model_bytes, scratch=config.state_dir)


def check(config: Config) -> Model:
    """Refuse what `run` would refuse, as far as that shows without binding, locking or writing."""
    for kind in TRANSPORTS:
        kind.check(config)
    if config.compute.backend == "ray":
        require_ray()
    limit = config.limits.model_bytes
    model = load_mapped(config.model, limit) if config.model else configured_model(config)
    model.check_rows()
    return model
