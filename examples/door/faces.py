"""Find the faces in a picture, and turn each into a vector with dlib's network."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

from osnnd.client import OsnndError

EMBEDDER = "dlib-face-resnet-v1"
MODEL_FILES = ("shape_predictor_5_face_landmarks.dat", "dlib_face_recognition_resnet_model_v1.dat")
SAME_PERSON_DISTANCE = 0.6  # what dlib's network was trained to keep one person's faces within
LONGEST_SIDE = 960  # pixels; a larger picture is shrunk, since the search takes time by the pixel


@dataclass(frozen=True)
class Face:
    vector: np.ndarray
    centre: tuple[int, int]
    width: int
    jpeg: bytes


class Embedder:
    def __init__(self, models: Path) -> None:
        landmarks, network = (str(models / name) for name in MODEL_FILES)
        try:
            self._landmarks = dlib.shape_predictor(landmarks)
            self._network = dlib.face_recognition_model_v1(network)
        except RuntimeError as error:
            raise OsnndError(
                f"Cannot load {' and '.join(MODEL_FILES)} from {models}. Download and unpack "
                "them as docs/guides/door-camera.md shows, or name their folder with --models."
            ) from error
        self._detect = dlib.get_frontal_face_detector()

    def faces(self, picture: Image.Image) -> list[Face]:
        """The faces that look roughly at the camera, and are about 80 pixels wide or more."""
        small = picture.convert("RGB")
        small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        pixels = np.asarray(small)
        return [self._face(pixels, box) for box in self._detect(pixels)]

    def _face(self, pixels: np.ndarray, box: dlib.rectangle) -> Face:
        upright = dlib.get_face_chip(pixels, self._landmarks(pixels, box))
        vector = np.array(self._network.compute_face_descriptor(upright), np.float32)
        jpeg = BytesIO()
        Image.fromarray(upright).save(jpeg, "JPEG")
        return Face(vector, (box.center().x, box.center().y), box.width(), jpeg.getvalue())
