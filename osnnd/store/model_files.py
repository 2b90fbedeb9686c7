"""The state folder's model files, and the segments that the large ones share.

A new model waits under another name until the database points to it, and its file is deleted only
when the database says that it was dropped. A segment is deleted only when no model file names it.
So a crash leaves nothing behind, and a damaged database cannot cost a model.
"""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from osnnd.errors import Refused
from osnnd.files import PARTIAL_SUFFIX, sync_folder
from osnnd.model import Model, load, save
from osnnd.model.file import read_contents
from osnnd.model.indexing import LARGE_BYTES
from osnnd.model.segment import Segment
from osnnd.model.segment_file import check_segment, load_segment, path_of, save_segment

MODELS_FOLDER = "models"
MODEL_FILE = re.compile(r"([0-9a-f]{16})\.osnn")
SEGMENT_FILE = re.compile(r"([0-9a-f]{32})\.segment")
_STAGED = re.compile(r"([0-9a-f]{16})\.staged")


class ModelFiles:
    """Models by their ids. Those that have a segment in common share it in memory too."""

    def __init__(self, state_folder: Path) -> None:
        self._folder = state_folder / MODELS_FOLDER
        self._in_use: WeakValueDictionary[str, Segment] = WeakValueDictionary()

    def path(self, model_id: str) -> Path:
        staged = self._folder / f"{model_id}.staged"
        return staged if staged.exists() else staged.with_suffix(".osnn")

    def ids(self) -> set[str]:
        return set(self._matching(MODEL_FILE))

    def load(self, model_id: str) -> Model:
        path = self.path(model_id)
        if (model := load(path, None, self._segment, self._folder)).id != model_id:
            raise Refused("bad_model", f"{path} holds another model. Load the right one again.")
        return model

    def segment_paths(self, model_id: str) -> list[Path]:
        segments = read_contents(self.path(model_id)).segments
        return [path_of(self._folder, segment.name) for segment in segments]

    def holds(self, model: Model) -> bool:
        """Whether the model has a sound file, which names the segments that it has now."""
        with suppress(Refused):
            if model.table.is_small:
                return self.load(model.id).table.is_small
            contents, segments = read_contents(self.path(model.id)), model.table.segments
            names = [named.name for named in contents.segments]
            return (contents.id, names) == (model.id, [segment.name for segment in segments])
        return False

    def with_stored_segments(self, model: Model, check_all: bool = False) -> Model:
        """Write the segments that have no sound file. The model that is returned maps the large."""
        if model.table.is_small:
            return model
        self._folder.mkdir(mode=0o700, exist_ok=True)
        segments = tuple(self._stored(segment, check_all) for segment in model.table.segments)
        if all(new is old for new, old in zip(segments, model.table.segments, strict=True)):
            return model
        return model.recut(replace(model.table, segments=segments))

    def mend_segments_from(self, model: Model) -> None:
        """Write again those of its segments whose files are here, but damaged."""
        for segment in () if model.table.is_small else model.table.segments:
            if path_of(self._folder, segment.name).exists():
                self._stored(segment, check_all=True)

    def stage(self, model: Model) -> None:
        """Its segments must have been stored."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        save(model, self._folder / f"{model.id}.staged", by_segments=not model.table.is_small)

    def settle(self, held: Container[str], dropped: Iterable[str]) -> None:
        """Bring the files in line with the database. A failure here only wastes space."""
        doomed = [self._folder / f"{model_id}.osnn" for model_id in dropped if model_id not in held]
        with suppress(OSError):
            for model_id, path in self._matching(_STAGED).items():
                if model_id in held:
                    path.replace(path.with_suffix(".osnn"))
                else:
                    doomed.append(path)
            doomed += self._folder.glob(f".*{PARTIAL_SUFFIX}")
        self._delete(doomed)
        with suppress(OSError, Refused):  # a file that cannot be read may name any segment
            if unused := self.unused_segments(self.ids() | set(self._matching(_STAGED))):
                self._delete(unused)

    def unused_segments(self, model_ids: Iterable[str]) -> list[Path]:
        """The files of the segments that none of these models names."""
        if not (present := set(self._matching(SEGMENT_FILE).values())):
            return []
        return sorted(present.difference(*map(self.segment_paths, model_ids)))

    def _segment(self, name: str) -> Segment:
        if (segment := self._in_use.get(name)) is None:
            segment = self._in_use[name] = load_segment(self._folder, name, may_map=True)
        return segment

    def _stored(self, segment: Segment, check_all: bool) -> Segment:
        name = segment.name
        if self._in_use.get(name) is segment and not check_all:
            if path_of(self._folder, name).exists():
                return segment
        elif path_of(self._folder, name).exists():
            with suppress(Refused):
                check_segment(self._folder, name)
                return self._segment(name)
        if segment.is_mapped and path_of(self._folder, name).exists():
            check_segment(self._folder, name)  # its rows are those of the file, so this is final
        save_segment(segment, self._folder)
        if segment.nbytes < LARGE_BYTES and isinstance(segment.vectors, np.ndarray):
            self._in_use.setdefault(name, segment)
        return self._segment(name)

    def _delete(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                path.unlink()
        with suppress(OSError):
            sync_folder(self._folder)

    def _matching(self, name: re.Pattern[str]) -> dict[str, Path]:
        paths = self._folder.iterdir() if self._folder.exists() else ()
        return {found[1]: path for path in paths if (found := name.fullmatch(path.name))}
