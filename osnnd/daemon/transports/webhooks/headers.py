"""A webhook's own headers, and the signature of Standard Webhooks."""

import base64
import hmac
import re
from pathlib import Path

from osnnd.daemon.transports.notifying.credentials import read_lines
from osnnd.errors import Refused

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([^\0-\x1f\x7f]*)", re.ASCII)
_OURS = re.compile(r"content-length|transfer-encoding|webhook-(id|timestamp|signature)")
_FEWEST_KEY_BYTES = 16


def read_headers(path: Path) -> dict[bytes, bytes]:
    headers = {}
    for line in map(str.strip, read_lines(path)):
        if line.startswith("#"):
            continue
        if not (header := _HEADER.fullmatch(line)):
            raise Refused("bad_key", f"Each line of {path} must be a header, as `Name: value`.")
        if _OURS.fullmatch(name := header[1].lower()):
            raise Refused("bad_key", f"{path} sets {name}, which osnnd sets itself. Remove it.")
        headers[name.encode()] = header[2].encode()
    return headers


def read_keys(path: Path) -> list[bytes]:
    """One on each line, so that a secret can be replaced without a gap."""
    secrets = [line.strip().removeprefix("whsec_").rstrip("=") for line in read_lines(path)]
    try:
        keys = [base64.b64decode(text + "=" * (-len(text) % 4), validate=True) for text in secrets]
        if min(map(len, keys)) >= _FEWEST_KEY_BYTES:
            return keys
        raise ValueError
    except ValueError:
        raise Refused(
            "bad_key",
            f"{path} must hold whsec_ and then the base64 of {_FEWEST_KEY_BYTES} bytes or more. "
            "Make a secret with: echo whsec_$(openssl rand -base64 32)",
        ) from None


def standard_headers(
    message_id: str, now: int, content: bytes, keys: list[bytes]
) -> dict[str, str]:
    headers = {"webhook-id": message_id, "webhook-timestamp": str(now)}
    if keys:
        signed = f"{message_id}.{now}.".encode() + content
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
        headers["webhook-signature"] = " ".join(f"v1,{digest}" for digest in digests)
    return headers
