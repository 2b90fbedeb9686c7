"""Write the reference for commands from their help, and for keys from the schema and the sample."""

import inspect
import json
import re
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from osnnd.cli import osnnctl, osnnd
from osnnd.config.schema import Config

ROOT = Path(__file__).parent.parent
MARKER = "<!-- tools/reference writes the rest of this page. -->"
PROGRAMS = {
    "osnnd": typer.main.get_command(osnnd.app),
    "osnnctl": typer.main.get_command(osnnctl.app),
}
_BOUNDS = {
    "minimum": "at least {:,}",
    "exclusiveMinimum": "above {:,}",
    "maximum": "at most {:,}",
    "exclusiveMaximum": "below {:,}",
    "maxItems": "at most {:,} items",
}
# A comment, and then a section or a key. A key that has no fixed default is commented out.
_SAMPLE_ENTRY = re.compile(
    r"((?:^# (?!\w+ = |\[\[).*\n)+)(?:# )?(?:(\[+\w+\]+)|(\w+) = )", re.MULTILINE
)


def _wrapped(text, indent=""):
    return textwrap.fill(
        text, 110, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def _is_option(parameter):
    return parameter.opts[0].startswith("-")


def _item(command, parameter):
    """One argument or option, as an item of a list."""
    declared = inspect.signature(command.callback).parameters.get(parameter.name)
    kind = declared and next(iter(get_args(declared.annotation)), None)  # inside Annotated
    choices = "|".join(map(str, get_args(kind))) if get_origin(kind) is Literal else None
    if not _is_option(parameter):
        name = parameter.metavar
    else:
        name = ", ".join(parameter.opts + parameter.secondary_opts)
        if not parameter.is_flag:
            name += f" {parameter.metavar or choices or 'N'}"
    text = re.sub(r"(?<![`\w])--[\w-]+", r"`\g<0>`", parameter.help)
    if parameter.required and _is_option(parameter):
        text += " Required."
    elif type(parameter.default) in (str, int, float):
        text += f" Default: `{parameter.default}`."
    return _wrapped(f"- `{name}`: {text}", "  ")


def _items(command):
    return [_item(command, parameter) for parameter in command.params]


def _description(command):
    text, example = command.help.split("Example: ")
    paragraphs = [_wrapped(" ".join(part.split())) for part in text.strip().split("\n\n")]
    return [f"```console\n$ {' '.join(example.split())}\n```", *paragraphs]


def commands():
    """Options that many commands share are listed once."""
    readers = [PROGRAMS["osnnd"].commands["fit"], PROGRAMS["osnnctl"].commands["enroll"]]
    everywhere = _items(PROGRAMS["osnnctl"])
    for_data = [
        item for item in _items(readers[0]) if item in _items(readers[1]) and item not in everywhere
    ]
    for name, program in PROGRAMS.items():
        yield from (f"## {name}", *_description(program), "\n".join(_items(program)))
        for word, command in program.commands.items():
            items, shared = _items(command), for_data + _items(program)
            own = [item for item in items if item not in shared]
            if set(for_data) <= set(items):
                own.append("- The [options for data files](#options-for-data-files).")
            yield from (f"### {name} {word}", *_description(command), "\n".join(own))
    yield from ("## Options for data files", "[Data files](data-files.md) explains these.")
    yield "\n".join(for_data)


def _allowed(field):
    """The default and the permitted values, from a key's JSON schema."""
    kind = field.get("anyOf", [field])[0]
    values = " or ".join(f'`"{choice}"`' for choice in kind.get("enum", ()))
    values += " and ".join(
        text.format(kind[key]).removesuffix(".0") for key, text in _BOUNDS.items() if key in kind
    )
    sentences = [f"Allowed: {values}."] if values else []
    if field.get("default") is not None:
        sentences.insert(0, f"Default: `{json.dumps(field['default'])}`.")
    return sentences


def configuration():
    """A key's meaning is its comment in the sample, so that it is written only once."""
    schema = Config.model_json_schema()
    fields = schema["properties"]
    yield "## Top-level keys"
    prefix = ""
    for comment, section, key in _SAMPLE_ENTRY.findall((ROOT / "configs/osnnd.toml").read_text()):
        text = " ".join(line.removeprefix("# ") for line in comment.splitlines())
        text = re.sub(r"docs/(\S+\.md)", _link, text)
        if section:
            table = schema["properties"][name := section.strip("[]")]
            definition = table.get("items", table)["$ref"].split("/")[-1]
            fields, prefix = schema["$defs"][definition]["properties"], f"{name}."
            yield from (f"## `{section}`", _wrapped(text))
        else:
            yield _wrapped(" ".join([f"- `{prefix}{key}`: {text}", *_allowed(fields[key])]), "  ")


def _link(path):
    title = (ROOT / path[0]).read_text().splitlines()[0].removeprefix("# ")
    return f"[{title}](../{path[1]})"


PAGES = {
    ROOT / "docs/reference/commands.md": commands,
    ROOT / "docs/reference/configuration.md": configuration,
}


def current_text(page):
    """The page's introduction as it stands, followed by what the code says."""
    introduction, _ = page.read_text().split(MARKER)
    return "\n\n".join([introduction + MARKER, *filter(None, PAGES[page]())]) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current_text(page))
