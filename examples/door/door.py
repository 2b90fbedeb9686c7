"""Recognise the faces at a door, and get one notification a visit.

See docs/guides/door-camera.md. Face vectors are biometric data, and a held-up photo passes for
the person whom it shows.
"""

import math
import signal
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event
from typing import Annotated, Any

import typer
from faces import EMBEDDER, Embedder
from photos import enroll_person, visible, warn
from tracker import Tracker, Visit
from video import frames

from osnnd.client import Control, OsnndError, Publisher, Unreachable
from osnnd.config.places import DEFAULT_INPUT

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True)
Models = Annotated[Path, typer.Option(envvar="DOOR_MODELS", help="The folder of dlib's models.")]
Pictures = Annotated[bool, typer.Option(help="Send a small JPEG of each face.")]


@app.command()
def enroll(
    photos: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    again: Annotated[
        bool, typer.Option("--again", help="Also add photos that were enrolled and taken out.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also add photos that look like someone else.")
    ] = False,
    pictures: Pictures = True,
    models: Models = Path("models"),
) -> None:
    """Teach the daemon from PHOTOS, which has a subfolder for each person, named after them."""
    people = [path for path in visible(photos) if path.is_dir()]
    if not people:
        raise OsnndError(f"{photos} has no subfolders. Put each person's photos in {photos}/NAME.")
    with Control() as control:
        require_set_up_for_faces(control.status())
        embedder = Embedder(models)
        enrolled = [
            enroll_person(folder, embedder, control, again=again, force=force, pictures=pictures)
            for folder in people
        ]
    if not all(enrolled):
        raise typer.Exit(1)


def require_set_up_for_faces(status: dict[str, Any]) -> None:
    """Any other daemon would refuse each vector of a stream, and say so only in its log."""
    if (status["embedder"], status["metric"]) != (EMBEDDER, "euclidean"):
        raise OsnndError(
            "The daemon is not set up for dlib's faces. Start it on a new state folder, with "
            f'embedder = "{EMBEDDER}" and metric = "euclidean" under [empty], as in this '
            "example's osnnd.toml."
        )


@app.command()
def watch(
    video: str,
    source: Annotated[str, typer.Option(help="The name of this camera.")] = "door",
    pictures: Pictures = True,
    endpoint: Annotated[str, typer.Option(help="The daemon's input.")] = DEFAULT_INPUT,
    models: Models = Path("models"),
) -> None:
    """Send each visit in VIDEO as a track. VIDEO is a file, a camera's number or a stream's URL."""
    with suppress(Unreachable), Control() as control:  # the daemon may be on another machine
        if endpoint in (status := control.status())["endpoints"]["input"]:
            require_set_up_for_faces(status)
    embedder, tracker, tracks = Embedder(models), Tracker(), list[str]()
    with Publisher(endpoint, source, embedder=EMBEDDER) as publisher:
        publisher.wait()
        stop = stop_requests()
        warn("Watching. Ctrl-C stops it.")

        def send(visit: Visit) -> None:
            face = visit.recent[-1]
            meta = {"image": face.jpeg} if pictures else None
            publisher.send(
                face.vector, f"{visit.track}-{visit.frames}", track=visit.track, meta=meta
            )
            if visit.frames == 2:
                tracks.append(visit.track)
                print(f"Track {visit.track} began.", flush=True)

        def end_before(now: float) -> None:
            for visit in tracker.expire(now):
                if visit.frames > 1:
                    publisher.end(visit.track)

        try:
            for now, picture in frames(video):
                end_before(now)
                for visit in tracker.follow(embedder.faces(picture), now):
                    if visit.frames > 1:  # What shows in only one frame is seldom a visitor.
                        send(visit)
                if stop.is_set():
                    break
        finally:
            end_before(math.inf)
    if not tracks:
        warn("Saw no visit. A face must look roughly at the camera, and be about 80 pixels wide.")


def stop_requests() -> Event:
    """Set by Ctrl-C or `kill`, so that they stop the work between frames and not within a send."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


@app.command()
def inbox(port: int = 8600) -> None:
    """Print the notifications that a webhook posts to this machine, in place of a phone."""

    class Printer(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            print(self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
            self.send_response_only(204)
            self.end_headers()

    try:
        server = HTTPServer(("127.0.0.1", port), Printer)
    except OSError as error:
        raise OsnndError(
            f"Cannot listen on port {port}: {error.strerror}. Stop the other inbox, or give "
            "another --port and put that in osnnd.toml."
        ) from error
    server.serve_forever()


if __name__ == "__main__":
    try:
        app()
    except OsnndError as error:
        sys.exit(str(error))
