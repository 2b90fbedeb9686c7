"""The templates, with their filters, and the headers that every page has."""

import time
import zlib
from datetime import date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import jinja2
from starlette.responses import HTMLResponse, Response

from osnnd import __version__
from osnnd.daemon.transports.base import PictureSource
from osnnd.daemon.transports.http.console.looks import Looks
from osnnd.wire.advice import describe_alarm

_HERE = Path(__file__).parent
STATIC_FILES = {
    path.relative_to(_HERE / "static").as_posix(): path.read_bytes()
    for path in sorted((_HERE / "static").rglob("*.*"))
}
_CHECKSUM = zlib.crc32(b"".join(STATIC_FILES.values()))
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self'"
)


class Renderer:
    """Everything is escaped, and a name that a template lacks is an error."""

    def __init__(self, image_origins: list[str], pictures: PictureSource) -> None:
        origins = (f"{parts.scheme}://{parts.netloc}" for parts in map(urlsplit, image_origins))
        self.headers = {
            "content-security-policy": " ".join([_POLICY, *origins]),
            "referrer-policy": "same-origin",
        }
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_HERE / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
        )
        self._templates.filters |= {
            "look": Looks(image_origins, pictures).of,
            "alarm": lambda alarm: describe_alarm(alarm).partition(": ")[2],
            **{its.__name__: its for its in (counted, moment, percent)},
            "number": "{:,.0f}".format,
        }
        self._templates.globals |= {
            "link": link,
            "static": lambda name: f"/static/{name}?v={_CHECKSUM:x}",
            "version": __version__,
            "zone": lambda: time.strftime("%Z"),
        }

    def text(self, template: str, /, **values: Any) -> str:
        return self._templates.get_template(template).render(values)

    def response(self, template: str, status: int, /, **values: Any) -> Response:
        return HTMLResponse(self.text(template, **values), status, self.headers)


def link(path: str, /, **query: Any) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def moment(seconds: float) -> str:
    when = datetime.fromtimestamp(seconds)
    return f"{when:%H:%M:%S}" if when.date() == date.today() else f"{when:%Y-%m-%d %H:%M}"


def percent(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else f"{share:.1%}"
