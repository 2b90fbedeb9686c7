"""What the tables of the configuration are made of."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from osnnd.config import endpoints


def _base(info: ValidationInfo) -> Path:
    return Path(info.context["base"] if info.context else Path.cwd())


def _absolute_path(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value) or "\0" in str(value):
        raise ValueError("write a path, in quotes")
    try:
        return _base(info) / Path(value).expanduser()
    except RuntimeError:
        raise ValueError(f"{value!r} starts in a home folder that is not known") from None


def _endpoint(value: str, info: ValidationInfo) -> str:
    return endpoints.checked(value, _base(info))


Location = Annotated[Path, BeforeValidator(_absolute_path)]
Endpoint = Annotated[str, AfterValidator(_endpoint)]
Endpoints = Annotated[list[Endpoint], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Address = Annotated[str, AfterValidator(endpoints.checked_address)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Section(BaseModel):
    """A table of the configuration file. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")
