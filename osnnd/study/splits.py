"""Ways to divide labelled rows. Where rows have groups, a group is never on both sides."""

import warnings
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from osnnd.core.sampling import places_in_class
from osnnd.core.types import NONE, Ints, Mask

Search: TypeAlias = Literal["open", "closed"]

_FOLDS = 5


class CannotRun(ValueError):
    """A method, or its search, needs more classes or rows than it was given."""


class Split(NamedTuple):
    """The indices of the rows to train on, and of the rows to test on."""

    train: Ints
    test: Ints


def halve(
    codes: Ints,
    known: Ints,
    groups: Ints | None,
    random: np.random.Generator,
    round_up: bool = False,
) -> Split:
    """Train on half of each known class. Test on the rest, and on all other classes."""
    is_known = np.isin(codes, known)
    if groups is None:
        halves = (np.bincount(codes) + round_up) // 2
        places = places_in_class(codes, random.permutation(len(codes)))
        train = is_known & (places < halves[codes])
        return Split(np.flatnonzero(train), np.flatnonzero(~train))
    taken = np.isin(groups, _half_of_groups(codes[is_known], groups[is_known], random, round_up))
    return Split(np.flatnonzero(is_known & taken), np.flatnonzero(~taken))


def codes_among(codes: Ints, known: Ints) -> Ints:
    """Each code's index among the sorted `known` ones, or `NONE`."""
    return np.where(np.isin(codes, known), np.searchsorted(known, codes), NONE)


def open_set_splits(codes: Ints, groups: Ints | None, seed: int | None) -> list[Split]:
    """Two trials in which half of the classes play unknown. Each class plays known in one."""
    count = int(codes.max()) + 1
    if count < 3:
        raise CannotRun(
            "The open-set search needs 3 classes, so that one can play unknown. "
            "Use the closed-set search."
        )
    random = np.random.default_rng(seed)
    order, half = random.permutation(count), (count + 1) // 2
    splits = []
    for known in (order[:half], order[-half:]):
        splits.append(halve(codes, known, groups, random, round_up=True))
        plays_known: Mask = np.isin(codes[splits[-1].test], known)
        if plays_known.all() or not plays_known.any():
            raise CannotRun(_too_few(groups))
    return splits


def closed_set_splits(codes: Ints, groups: Ints | None, seed: int | None) -> list[Split]:
    """Five stratified folds, or as many as there are rows or groups for."""
    count = min(_FOLDS, np.bincount(codes).max(), _FOLDS if groups is None else len(set(groups)))
    if count < 2:
        raise CannotRun(_too_few(groups))
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about small classes, which some folds then lack
        folds = list(kind(int(count), shuffle=True, random_state=seed).split(codes, codes, groups))
    return [Split(fit, rest[np.isin(codes[rest], codes[fit])]) for fit, rest in folds]


def _half_of_groups(
    codes: Ints, groups: Ints, random: np.random.Generator, round_up: bool
) -> list[int]:
    """Near half of each class's groups, whether groups lie inside classes or cross them."""
    pairs = np.unique(np.column_stack([groups, codes]), axis=0)
    names, starts = np.unique(pairs[:, 0], return_index=True)
    classes_in = np.split(pairs[:, 1], starts[1:])
    wanted = (np.bincount(pairs[:, 1]) + round_up) // 2
    had = np.zeros_like(wanted)
    taken = []
    for group in random.permutation(len(names)):
        classes = classes_in[group]
        if not had[classes].all() or np.mean(had[classes] < wanted[classes]) > 0.5:
            had[classes] += 1
            taken.append(names[group])
    return taken


def _too_few(groups: Ints | None) -> str:
    unit = "rows" if groups is None else "groups"
    return f"The search needs 2 training {unit} of a class, so that one can be held out."
