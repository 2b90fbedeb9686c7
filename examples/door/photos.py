"""Enrol a person from their folder of photos."""

import json
import math
import sys
from pathlib import Path

from faces import SAME_PERSON_DISTANCE, Embedder, Face
from PIL import Image, ImageOps

from osnnd.client import Control, Refused

# It lists the photos that were ever enrolled, so that one that was taken out does not come back.
RECORD = ".enrolled.json"


def enroll_person(
    folder: Path, embedder: Embedder, control: Control, *, again: bool, force: bool, pictures: bool
) -> bool:
    """Add the photos that the daemon never had. Returns False if that failed."""
    name, photos = folder.name, visible(folder)
    held, recorded = held_photos(name, control), read_record(folder)
    missing = {photo.name for photo in photos} - set(held)
    taken_out = set() if again else missing & recorded
    if taken_out:
        warn(
            f"Skipped {', '.join(sorted(taken_out))} in {folder}: enrolled before, but the daemon "
            f"no longer has them under {name}. Give --again to bring them back."
        )
    new: dict[str, Face] = {}
    if wanted := missing - taken_out:
        # The photos that are enrolled already show what the person looks like.
        faces = read_faces([photo for photo in photos if photo.name not in taken_out], embedder)
        new = {photo.name: face for photo, face in faces.items() if photo.name in wanted}
        for photo in [] if force else odd_ones(faces):
            doubt = f"looks like someone other than most photos of {name}"
            if new.pop(photo.name, None):
                warn(f"Skipped {photo}: it {doubt}. Take it out, or give --force if it is them.")
            else:
                warn(f"{photo} is enrolled, but {doubt}. If so, remove it in the console.")
    if not (held or new or taken_out):
        warn(f"{name} is not enrolled: {folder} has no usable photo. Add some, and run this again.")
        return False
    if new:
        vectors = [face.vector for face in new.values()]
        metas = [{"image": face.jpeg} for face in new.values()] if pictures else None
        try:
            control.enroll(name, vectors, ids=list(new), metas=metas, force=force)
        except Refused as refusal:
            warn(f"The new photos of {name} are not enrolled: {refusal}")
            return False
    enrolled = {photo.name for photo in photos} & {*recorded, *held, *new}
    if enrolled != recorded:
        write_record(folder, enrolled)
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


def read_record(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / RECORD).read_text()))
    except (OSError, ValueError):
        return set()


def write_record(folder: Path, names: set[str]) -> None:
    try:
        (folder / RECORD).write_text(json.dumps(sorted(names)))
    except OSError as error:
        warn(
            f"Cannot write {folder / RECORD}: {error.strerror}. Delete each photo that you take "
            "out of the daemon, or the next run enrols it again."
        )


def read_faces(photos: list[Path], embedder: Embedder) -> dict[Path, Face]:
    warn(f"Reading {len(photos)} file(s) in {photos[0].parent}.")
    return {photo: face for photo in photos if (face := only_face(photo, embedder))}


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


def odd_ones(faces: dict[Path, Face]) -> list[Path]:
    """Those unlike most others. Each would let a stranger pass, and the daemon cannot tell."""

    def unlike(face: Face) -> int:
        distances = (math.dist(face.vector, other.vector) for other in faces.values())
        return sum(distance > SAME_PERSON_DISTANCE for distance in distances)

    return [photo for photo, face in faces.items() if unlike(face) > (len(faces) - 1) / 2]


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def warn(message: object) -> None:
    print(message, file=sys.stderr)
