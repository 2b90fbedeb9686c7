"""The default endpoints and folders, on which the daemon and its clients must agree."""

import os
import socket
import stat
import tempfile
from pathlib import Path

from osnnd.errors import Refused

DEFAULT_INPUT = "tcp://127.0.0.1:5555"
DEFAULT_OUTPUT = "tcp://127.0.0.1:5556"
DEFAULT_REQUEST = "tcp://127.0.0.1:5557"
DEFAULT_HTTP = "127.0.0.1:8555"
_SOCKET_NAME = "control.sock"
_USER_UNIT_STATE = "osnnd-state"
_SYSTEM_FOLDER = Path("/run/osnnd")


def default_state_dir() -> Path:
    if given := _from_systemd("STATE_DIRECTORY"):
        return _existing_state_dir(given) if given.name == _USER_UNIT_STATE else given
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "osnnd"


def make_default_control() -> str:
    """The endpoint for a daemon that is given none, in a folder that others cannot enter."""
    folder = _from_systemd("RUNTIME_DIRECTORY")
    if folder is None:
        folder = _user_folders()[0]
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise Refused(
                "bad_config", f"Cannot make {folder}: {error.strerror}. Set control.bind."
            ) from error
        if not _is_private(folder):
            raise Refused(
                "bad_config",
                f"{folder} is not a private folder of yours. Remove it, or set control.bind.",
            )
    return f"ipc://{folder / _SOCKET_NAME}"


def find_control() -> str:
    """`OSNND_CONTROL`, else the first default place where a daemon listens."""
    if given := os.environ.get("OSNND_CONTROL"):
        return given
    own = _user_folders()
    service = _from_systemd("RUNTIME_DIRECTORY")
    folders = [*([service] if service else []), *filter(_is_private, own), _SYSTEM_FOLDER]
    for folder in folders:
        if is_listening(folder / _SOCKET_NAME):
            return f"ipc://{folder / _SOCKET_NAME}"
    # No daemon is up yet. Wait where this user's would appear, but never in another user's folder.
    usable = _is_private(own[0]) or not os.path.lexists(own[0])
    return f"ipc://{(service or (own[0] if usable else _SYSTEM_FOLDER)) / _SOCKET_NAME}"


def is_listening(path: Path) -> bool:
    """Whether a process has this socket open, even if this user may not connect to it."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except (PermissionError, BlockingIOError):
            return True
        except OSError:
            return False
    return True


def _existing_state_dir(given: Path) -> Path:
    """State that a user unit kept under the name osnnd stays in use until the user moves it."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    for folder in (given, given.with_name("osnnd"), settings / "osnnd"):
        if any(os.path.lexists(folder / name) for name in ("state.sqlite", "models")):
            return folder
    return given


def _user_folders() -> list[Path]:
    temporary = Path(tempfile.gettempdir()) / f"osnnd-{os.getuid()}"
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return [Path(runtime) / "osnnd", temporary] if runtime else [temporary]


def _from_systemd(variable: str) -> Path | None:
    first = os.environ.get(variable, "").split(":")[0]
    return Path(first) if first else None


def _is_private(folder: Path) -> bool:
    try:
        found = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o027
