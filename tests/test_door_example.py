"""The door camera example and its guide, on videos that are made from two public-domain photos."""

import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from tests import test_manual as manual
from tests.support import PATIENCE, ROOT, Daemon, running

WITHOUT = "examples/requirements.txt is not installed"
if not all(map(find_spec, ("dlib", "face_recognition_models", "matplotlib", "skimage"))):
    pytest.skip(WITHOUT, allow_module_level=True)
cv2 = pytest.importorskip("cv2", reason=WITHOUT)
Image = pytest.importorskip("PIL.Image", reason=WITHOUT)


def shipped(package, path):
    return Path(find_spec(package).origin).parent / path


DOOR = ROOT / "examples/door"
MODELS = shipped("face_recognition_models", "models")
FACES = {
    "resident": (shipped("skimage", "data/astronaut.png"), (132, 26, 312, 226)),
    "stranger": (
        shipped("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
        (65, 30, 470, 480),
    ),
}
RESIDENT, UNKNOWN = "Recognised resident", "An unknown visitor"
FRAMES_A_SECOND = 4
NOBODY = [()] * 6 * FRAMES_A_SECOND  # long enough to end a visit


@cache
def portrait(who):
    path, box = FACES[who]
    with Image.open(path) as photo:
        return photo.convert("RGB").crop(box).resize((180, 200))


def scene(people, seed):
    """People side by side, each turned, moved and lit at random. None leaves a place empty."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", (400, 220), "gray")
    for place, who in enumerate(people):
        if who:
            turned = portrait(who).rotate(random.uniform(-8, 8), Image.Resampling.BILINEAR)
            lit = turned.point(np.linspace(0, random.uniform(180, 255), 256).round().tolist() * 3)
            picture.paste(lit, (200 * place + int(random.integers(20)), int(random.integers(20))))
    return picture


def film(path, scenes):
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path), codec, FRAMES_A_SECOND, scene((), 0).size)
    for seed, people in enumerate(scenes, start=100):
        writer.write(cv2.cvtColor(np.asarray(scene(people, seed)), cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def album(photos, who, count):
    (photos / who).mkdir(parents=True)
    for seed in range(count):
        scene([who], seed).save(photos / who / f"{seed}.jpg")
    return photos / who


def command(*arguments):
    return [sys.executable, DOOR / "door.py", *map(str, arguments)]


def door(*arguments, expect=0):
    result = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == expect, result.stderr
    assert "Traceback" not in result.stderr
    return result


def notified(text):
    return re.findall(r"(?m)^(.*) at door \(.*\)\.$", text)


class Outside(BaseHTTPRequestHandler):
    """A webhook's receiver, and a network camera at which the stranger never leaves."""

    def do_POST(self):
        self.server.posted.put(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response_only(204)
        self.end_headers()

    def do_GET(self):
        jpeg = BytesIO()
        scene(["stranger"], 0).save(jpeg, "JPEG")
        self.send_response_only(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(ConnectionError):
            while True:
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n")
                self.wfile.write(jpeg.getvalue() + b"\r\n")


@pytest.fixture(scope="module")
def outside():
    with ThreadingHTTPServer(("127.0.0.1", 0), Outside) as server:
        server.url, server.posted = f"http://127.0.0.1:{server.server_port}", queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def daemon(outside):
    """With the example's configuration, but on sockets of its own. No track ends by itself."""
    with TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        daemon = Daemon(Path(home))
        daemon.configure(model=None, state_dir=None, tracks__idle_seconds=3600)
        example = (DOOR / "osnnd.toml").read_text().replace("http://127.0.0.1:8600", outside.url)
        example = example.replace("127.0.0.1:8555", "127.0.0.1:0")
        daemon.config.write_text(daemon.config.read_text() + example)
        with closing(daemon):
            patch.setenv("OSNND_CONTROL", daemon.start().control)
            patch.setenv("DOOR_MODELS", str(MODELS))
            yield daemon


@pytest.fixture(scope="module")
def enrolled(daemon):
    """What came of a folder that was copied from a phone."""
    resident = album(daemon.folder / "photos", "resident", count=3)
    sideways = Image.Exif()
    sideways[Image.ExifTags.Base.Orientation] = 6
    scene(["resident"], 3).rotate(90, expand=True).save(resident / "IMG_1.JPG", exif=sideways)
    scene(["resident", "stranger"], 4).save(resident / "both.png")
    scene([], 5).save(resident / "wall.jpg")
    scene(["stranger"], 6).save(resident / "visitor.jpg")
    (resident / "IMG_2.MOV").write_text("no picture")
    (resident / "._0.jpg").write_text("no picture")
    (resident.parent / ".thumbnails").mkdir()
    return door("enroll", resident.parent)


def test_photos_are_turned_upright_and_the_useless_ones_are_named(daemon, enrolled):
    skipped = re.findall(r"Skipped \S*/(\S+):", enrolled.stderr)

    assert enrolled.stdout == "resident: added 4, had 0\n"
    assert skipped == ["IMG_2.MOV", "both.png", "wall.jpg", "visitor.jpg"]
    rows = daemon.ask("rows", **{"class": "resident"})["rows"]
    assert {Image.open(BytesIO(row["meta"]["image"])).format for row in rows} == {"JPEG"}


def test_a_second_run_adds_only_new_photos_and_a_removed_one_only_on_request(daemon, enrolled):
    photos = daemon.folder / "photos"
    scene(["resident"], 6).save(photos / "resident/new.jpg")
    (photos / "nobody").mkdir()
    daemon.ask("remove", row_ids=[0])

    second, third = door("enroll", photos, expect=1), door("enroll", photos, "--again", expect=1)

    assert second.stdout == "resident: added 1, had 3\n"
    assert "Skipped 0.jpg" in second.stderr
    assert "nobody is not enrolled" in second.stderr
    assert third.stdout == "resident: added 1, had 4\n"


def test_a_daemon_that_would_refuse_every_face_is_not_taught_or_sent_any(
    new_daemon, folder, monkeypatch
):
    other = new_daemon().start()
    monkeypatch.setenv("OSNND_CONTROL", other.control)
    (folder / "photos/resident").mkdir(parents=True)

    for arguments in ("enroll", folder / "photos"), ("watch", "x.mp4", "--endpoint", other.input):
        assert "not set up for dlib's faces" in door(*arguments, expect=1).stderr


def test_each_visit_makes_one_notification(daemon, enrolled, outside, folder):
    looks_away = [["resident"]] * 3 + [()] * 4 + [["resident"]] * 2
    glimpse = [["stranger"]]
    together = [["resident"]] * 3 + [["resident", "stranger"]] * 3
    video = film(folder / "door.mp4", looks_away + glimpse + NOBODY + together)
    tracks = daemon.listener("track/")

    door("watch", video, "--endpoint", daemon.input)

    ends = [event for event in tracks.take(6) if event["kind"] == "end"]
    visits = [(end["label"], end["frames"]) for end in ends]
    assert visits == [("resident", 4), ("resident", 5), (None, 2)]
    assert Image.open(BytesIO(ends[0]["best"]["meta"]["image"])).format == "JPEG"
    texts = [outside.posted.get(timeout=PATIENCE) for _ in range(3)]
    assert notified("\n".join(texts)) == [RESIDENT, RESIDENT, UNKNOWN]


def test_ctrl_c_ends_the_visit_at_a_camera(daemon, outside):
    tracks = daemon.listener("track/")
    watch = command(
        "watch", outside.url, "--endpoint", daemon.input, "--source", "gate", "--no-pictures"
    )
    with running(watch, stdout=subprocess.PIPE, text=True) as watcher:
        track = watcher.stdout.readline().split()[1]
        watcher.send_signal(signal.SIGINT)

        assert watcher.wait(PATIENCE) == 0

    verdict, end = tracks.take(2)
    assert (verdict["kind"], end["kind"], end["track"]) == ("verdict", "end", track)
    assert not end["best"].get("meta")
    assert outside.posted.get(timeout=PATIENCE).startswith(f"{UNKNOWN} at gate")


# What the guide has its reader do in a browser, which the console's own tests cover.
NAMING = """
osnnctl enroll courier --group "$(osnnctl groups | sed -n '1s/:.*//p')"
"""


def test_the_guide_goes_from_nothing_to_a_moved_daemon_that_has_forgotten_the_courier(folder):
    guide = ROOT / "docs/guides/door-camera.md"
    shutil.copytree(DOOR, folder, dirs_exist_ok=True)
    (folder / "models").symlink_to(MODELS)
    album(folder / "photos", "resident", count=4)
    film(folder / "door.mp4", [["resident"]] * 3 + (NOBODY + [["stranger"]] * 3) * 3)

    steps = [
        step._replace(code=step.code + NAMING * ("osnnctl console" in step.code))
        for step in manual.examples(guide)
    ]

    printed = manual.run(steps, folder)

    assert notified(printed) == [RESIDENT, UNKNOWN, UNKNOWN, UNKNOWN]
    manual.assert_shows_its_output(guide, printed)
    before, after = printed.split("Restored moved/state")
    assert "http://127.0.0.1:8555/login?" in before
    assert len(re.findall(r"door +courier", before)) == 3
    assert len(re.findall(r"door +resident", after)) == 1
    kept = b"".join(path.read_bytes() for path in folder.glob("moved/**/*") if path.is_file())
    assert [word in kept for word in (b"2.jpg", b"3.jpg", b"courier")] == [True, False, False]
