"""Read files of secrets and certificates. No error quotes their content."""

import ssl
from pathlib import Path

from osnnd.errors import Refused
from osnnd.files import reading

_MOST_BYTES = 16 << 10


def read_lines(path: Path) -> list[str]:
    """Those that are not blank. There is at least one."""
    with reading(path) as file:
        content = file.read(_MOST_BYTES + 1)
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise Refused("bad_key", f"{path} is not UTF-8 text. Save it as that.") from None
    if len(content) > _MOST_BYTES or not any(map(str.strip, lines)):
        raise Refused(
            "bad_key", f"{path} is empty or over 16 KiB. Check that it is the right file."
        )
    return [line for line in lines if line.strip()]


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """It trusts the file's certificates, or else the system's."""
    if ca_file is None:
        return ssl.create_default_context()
    with reading(ca_file):
        try:
            return ssl.create_default_context(cafile=ca_file)
        except ssl.SSLError:
            raise Refused("bad_key", f"{ca_file} holds no certificate. Give one in PEM.") from None
