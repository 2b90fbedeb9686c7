"""CURVE keys, in ZeroMQ's certificate files."""

import os
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate
from zmq.utils import z85

from osnnd.errors import Refused

_KEY_LENGTH = 40


def public_key(path: Path) -> bytes:
    return _load(path)[0]


def key_pair(path: Path) -> tuple[bytes, bytes]:
    """The public and the secret key."""
    secret = _load(path)[1]
    if secret is None:
        raise Refused("bad_key", f"{path} has no secret key. Give the .key_secret file.")
    return zmq.curve_public(secret), secret


def allowed_keys(folder: Path) -> frozenset[bytes]:
    """The public keys in a folder's `.key` files. An empty folder admits nobody."""
    try:
        return frozenset(public_key(path) for path in folder.iterdir() if path.suffix == ".key")
    except OSError as error:
        raise Refused(
            "bad_key",
            f"Cannot list {folder}: {error.strerror}. It must hold the clients' .key files.",
        ) from error


def generate(stem: Path) -> tuple[Path, Path]:
    """Write `stem.key` and `stem.key_secret`, never over existing ones."""
    public, secret = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    if os.path.lexists(public) or os.path.lexists(secret):
        raise Refused("exists", f"{public} or its secret already exists. Choose another name.")
    try:
        secret.parent.mkdir(parents=True, exist_ok=True)
        secret.touch(mode=0o600, exist_ok=False)  # It must be private before it is written.
        create_certificates(public.parent, public.stem)
    except OSError as error:
        raise Refused(
            "unwritable", f"Cannot write {secret}: {error.strerror}. Choose another folder."
        ) from error
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = load_certificate(path)
        for key in filter(None, (public, secret)):
            if len(key) != _KEY_LENGTH or z85.encode(z85.decode(key)) != key:
                raise ValueError("not a CURVE key")
    except OSError as error:
        reason = error.strerror or "No such file"
        raise Refused("bad_key", f"Cannot read {path}: {reason}. Check the path.") from error
    except Exception as error:  # pyzmq's parsers raise several types of error.
        raise Refused(
            "bad_key", f"{path} is not a CURVE key file. Make one with `osnnctl keygen`."
        ) from error
    return public, secret
