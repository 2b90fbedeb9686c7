"""typer reads a command's options from its signature, so shared options are added to that."""

from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Any


def declare(command: Callable[..., Any], parameters: Iterable[Parameter]) -> None:
    signature = Signature(list(parameters))
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
