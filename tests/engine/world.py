"""A made-up world of 60 classes, of which a model knows 40."""

from functools import cache

import numpy as np

from osnnd.model import FitOptions, fit

_CENTRES = np.random.default_rng(0).normal(size=(60, 24))


def draw(random, count, unknown_share):
    strange = random.random(count) < unknown_share
    y = np.where(strange, random.integers(40, 60, count), random.integers(0, 40, count))
    return (_CENTRES[y] + 0.45 * random.normal(size=(count, 24))).astype("<f4"), [
        f"c{c}" for c in y
    ]


@cache
def world_model(threshold=0.8):
    return fit(*draw(np.random.default_rng(1), 2_000, 0), FitOptions(threshold))[0]


def traffic(random, count, unknown_share=0.0, accuracy=None, frames=1, blur=0.03):
    """A batch. With `accuracy`, it has truths, of which the rest name a class that it is not."""
    x, y = draw(random, count, unknown_share)
    x = x.repeat(frames, axis=0) + np.float32(blur * random.normal(size=(count * frames, 24)))
    body = {"ids": list(range(len(x))), "x": x.tobytes()}
    if accuracy is not None:
        wrong = ["c1" if name == "c0" else "c0" for name in y]
        body["truths"] = np.where(random.random(count) < accuracy, y, wrong).repeat(frames).tolist()
    return body
