"""Recognise the faces at a door, and get one notification a visit.

See docs/guides/door-camera.md. Face vectors are biometric data, and a held-up photo passes for
the person whom it shows.
"""

import math
import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event
from typing import Annotated

import typer
from faces import EMBEDDER, Embedder, Face
from PIL import Image, ImageOps
from tracker import Tracker, Visit
from video import frames

from osnnd.client import Control, OsnndError, Publisher, Refused
from osnnd.config.places import DEFAULT_INPUT

app = typer.Typer(help=__doc__, add_completion=False, no_args_is_help=True)
Models = Annotated[Path, typer.Option(envvar="DOOR_MODELS", help="The folder of dlib's models.")]


@app.command()
def enroll(
    photos: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    models: Models = Path("models"),
) -> None:
    """Teach the daemon from PHOTOS, which has a subfolder for each person, named after them."""
    people = [path for path in visible(photos) if path.is_dir()]
    if not people:
        raise OsnndError(f"{photos} has no subfolders. Put each person's photos in {photos}/NAME.")
    with Control() as control:
        embedder = Embedder(models)
        enrolled = [enroll_person(folder, embedder, control) for folder in people]
    if not all(enrolled):
        raise typer.Exit(1)


def enroll_person(folder: Path, embedder: Embedder, control: Control) -> bool:
    """Add the photos that the daemon lacks. Returns False if that failed."""
    name = folder.name
    held = held_photos(name, control)
    new = {
        photo.name: face
        for photo in visible(folder)
        if photo.name not in held and (face := only_face(photo, embedder))
    }
    if not (held or new):
        warn(f"{name} is not enrolled: no photo shows just one face.")
        return False
    if new:
        try:
            control.enroll(name, [face.vector for face in new.values()], ids=list(new))
        except Refused as refusal:
            warn(f"The new photos of {name} are not enrolled: {refusal}")
            return False
    print(f"{name}: added {len(new)}, had {len(held)}")
    return True


def held_photos(name: str, control: Control) -> list[str | None]:
    """The id of each of a person's rows, which for a photo is its file's name."""
    try:
        return [row.get("id") for row in control.rows(name)["rows"]]
    except Refused as refusal:
        if refusal.code != "not_found":
            raise
        return []


def only_face(photo: Path, embedder: Embedder) -> Face | None:
    try:
        with Image.open(photo) as picture:
            # A phone stores the pixels as its sensor lay, and notes the turn beside them.
            faces = embedder.faces(ImageOps.exif_transpose(picture))
    except (OSError, Image.DecompressionBombError):
        warn(f"Skipped {photo}: it cannot be read as a picture. Save it as JPEG or PNG.")
        return None
    if len(faces) != 1:
        problem = f"{len(faces)} faces. Crop it to one" if faces else "no clear face from the front"
        warn(f"Skipped {photo}: it shows {problem}.")
        return None
    return faces[0]


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


@app.command()
def watch(
    video: str,
    source: Annotated[str, typer.Option(help="The name of this camera.")] = "door",
    pictures: Annotated[bool, typer.Option(help="Send a small JPEG of each face.")] = True,
    endpoint: Annotated[str, typer.Option(help="The daemon's input.")] = DEFAULT_INPUT,
    models: Models = Path("models"),
) -> None:
    """Send each visit in VIDEO as a track. VIDEO is a file, a camera's number or a stream's URL."""
    embedder, tracker = Embedder(models), Tracker()
    with Publisher(endpoint, source, embedder=EMBEDDER) as publisher:
        publisher.wait()
        stop = stop_requests()

        def send(visit: Visit) -> None:
            face = visit.recent[-1]
            meta = {"image": face.jpeg} if pictures else None
            publisher.send(
                face.vector, f"{visit.track}-{visit.frames}", track=visit.track, meta=meta
            )
            if visit.frames == 2:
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
        raise OsnndError(f"Cannot listen on port {port}: {error.strerror}.") from error
    server.serve_forever()


def warn(message: object) -> None:
    print(message, file=sys.stderr)


if __name__ == "__main__":
    try:
        app()
    except OsnndError as error:
        sys.exit(str(error))
