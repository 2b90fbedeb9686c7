"""Where neighbours are found."""

from importlib.util import find_spec

from osnnd.backends.backend import Backend, RemoteBackend
from osnnd.config.schema import Compute
from osnnd.errors import Refused, missing_extra

__all__ = ["Backend", "RemoteBackend", "open_backend", "require_ray"]


def open_backend(settings: Compute) -> Backend:
    """This is what loads numba, so that `osnnd check` writes no cache."""
    from osnnd.core import jit

    if jit.is_disabled():
        raise Refused(
            "bad_config",
            "NUMBA_DISABLE_JIT is set, but the daemon needs its compiled code. Unset it.",
        )
    if settings.backend == "ray":
        require_ray()
        from osnnd.backends.cluster.backend import RayBackend

        return RayBackend(settings)
    from osnnd.backends.local import LocalBackend

    return LocalBackend(settings.threads)


def require_ray() -> None:
    if not find_spec("ray"):
        raise missing_extra("A cluster", "ray")
