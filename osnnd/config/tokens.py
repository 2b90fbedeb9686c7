"""The secrets that HTTP clients show, each alone in a file."""

import os
import re
import secrets
from pathlib import Path

from osnnd.errors import Refused
from osnnd.files import PRIVATE, reading

_TOKEN = re.compile(r"[!-~]{1,1024}")


def read(path: Path) -> bytes:
    with reading(path) as file:
        token = file.read(4_096).decode("utf-8-sig", errors="replace").strip()
    if not _TOKEN.fullmatch(token):
        raise Refused(
            "bad_key", f"{path} must hold one word of ASCII. Make a token with `osnnctl token`."
        )
    return token.encode()


def generate(path: Path) -> None:
    """Write a new token, never over an existing file."""
    if os.path.lexists(path):
        raise Refused("exists", f"{path} already exists. Choose another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=PRIVATE, exist_ok=False)  # It must be private before it is written.
        path.write_text(f"{secrets.token_urlsafe(32)}\n")
    except OSError as error:
        raise Refused(
            "unwritable", f"Cannot write {path}: {error.strerror}. Choose another folder."
        ) from error
