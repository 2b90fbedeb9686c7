"""A loopback server for two webhooks. One always fails, and one fails in spells."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CYCLE_SECONDS, _FAILING_SECONDS = 30, 10


class Receiver(ThreadingHTTPServer):
    """The end of each unknown track at the door must reach it in the end."""

    def __init__(self, tally):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.has_spells = True
        self.tally, self.taken = tally, set()
        self._due = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    def settings(self):
        """As TOML."""
        url = f"http://127.0.0.1:{self.server_port}"
        return f"""
            [[webhook]]
            url = "{url}/dead"
            topics = ["label/crowd/"]
            per_minute = 60000

            [[webhook]]
            url = "{url}/unsteady"
            topics = ["track/door/"]
            kinds = ["end"]
            only = "unknown"
        """

    def on_track(self, event):
        if (event["source"], event["kind"], event["label"]) == ("door", "end", None):
            self._due.add((event["track"], event["last_seen"], event["time"]))

    def excuse_since(self, when):
        """A kill can lose what was about to be written."""
        self._due = {due for due in self._due if due[-1] < when}

    def require_all_taken(self):
        for track, last_seen, _ in self._due:
            self.tally.require((track, last_seen) in self.taken, "notifications lost", track)
        self.tally.count("notifications checked", len(self._due))

    def handle_error(self, request, client_address):
        """A killed daemon leaves broken connections. Any real loss shows in `taken`."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        cycle, second = divmod(time.monotonic(), _CYCLE_SECONDS)
        fails = self.path == "/dead" or (server.has_spells and second < _FAILING_SECONDS)
        if fails:
            server.tally.count("posts refused")
        elif message["type"] == "track.end":
            server.taken.add((message["data"]["track"], message["data"]["last_seen"]))
        if fails and cycle % 2:
            self.close_connection = True
            return
        self.send_response(503 if fails else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        """It would print a line for each post."""
