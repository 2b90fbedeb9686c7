"""A message's bytes in each format."""

import html
from datetime import UTC, datetime

from msgspec import Raw

from osnnd.daemon.transports.json_form import to_json
from osnnd.daemon.transports.notifying.notification import Notification
from osnnd.daemon.transports.webhooks.sentences import sentence

CONTENT_TYPES = {
    "json": "application/json",
    "text": "text/plain; charset=utf-8",
    "slack": "application/json",
}
_AS_TYPED = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}


def render(notification: Notification, form: str) -> bytes:
    topic, body = notification.topic, notification.body()
    if form == "text":
        return sentence(topic, body).encode()
    if form == "slack":  # its mentions and links are between < and >
        return to_json({"text": html.escape(sentence(topic, body), quote=False), **_AS_TYPED})
    return to_json(
        {
            "type": f"{topic}.{body['kind']}" if "kind" in body else topic,
            "timestamp": datetime.fromtimestamp(notification.time, UTC),
            "data": Raw(notification.data),
        }
    )
