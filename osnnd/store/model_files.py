"""The state folder's model files.

A new one waits under another name until the database points to it, and a file is deleted only
when the database says that its model was dropped. So a crash leaves nothing behind, and a damaged
database cannot cost a model.
"""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from osnnd.errors import Refused
from osnnd.files import PARTIAL_SUFFIX, sync_folder
from osnnd.model import Model, load, save

MODELS_FOLDER = "models"
MODEL_FILE = re.compile(r"([0-9a-f]{16})\.osnn")
_STAGED = re.compile(r"([0-9a-f]{16})\.staged")


class ModelFiles:
    """Models by their ids."""

    def __init__(self, state_folder: Path) -> None:
        self._folder = state_folder / MODELS_FOLDER

    def path(self, model_id: str) -> Path:
        staged = self._folder / f"{model_id}.staged"
        return staged if staged.exists() else staged.with_suffix(".osnn")

    def ids(self) -> set[str]:
        return set(self._matching(MODEL_FILE))

    def load(self, model_id: str) -> Model:
        path = self.path(model_id)
        if (model := load(path)).id != model_id:
            raise Refused("bad_model", f"{path} holds another model. Load the right one again.")
        return model

    def stage(self, model: Model) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        save(model, self._folder / f"{model.id}.staged")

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
        for path in doomed:
            with suppress(OSError):
                path.unlink()
        with suppress(OSError):
            sync_folder(self._folder)

    def _matching(self, name: re.Pattern[str]) -> dict[str, Path]:
        paths = self._folder.iterdir() if self._folder.exists() else ()
        return {found[1]: path for path in paths if (found := name.fullmatch(path.name))}
