"""What the name of a column, a key or an array says about its content."""

import re

LABEL_NAMES = ("label", "class", "target", "y", "labels")  # the earlier wins

_IDENTITY = re.compile(
    r"(known[ _]?(face[ _]?)?)?"
    r"(names?|people|persons?|who|subjects?|identit(y|ies)|speakers?|spk|intents?|classes|targets"
    r"|users?|username|employees?|members?|students?|e-?mail)"
    r"|(label|class|person|subject|identity|speaker|spk|intent|user)[ _]?(name|id)s?"
)
_VECTOR = re.compile(
    r"(.*[ _])?(emb|embed|embedding|(x|i|d)?vec(tor)?|descriptor|enc|encoding|feat|feature"
    r"|representation)s?"
)
_DETECTOR_OUTPUT = re.compile(
    r"(.*[ _])?(conf|confidence|score|quality|prob|probability|status|status[ _]code|tokens|count"
    r"|index|frame|left|top|right|bottom|width|height|[xywh]|[xy][ _]?(1|2|min|max))"
)
_WRAPPER = re.compile(
    r"data|results?|items|rows|records|points|hits|predictions|out|outputs?|faces|people|values|float"
)
_PROVENANCE = re.compile(
    r"(.*[ _])?(id|model|embedder|backend|object|type|status|version|namespace|index|split|fold)"
    r"|model[ _]?name"
)
_ROW_DESCRIPTION = re.compile(
    r"(file|image|img)[ _]?(name|path)?|path|url|texts?|sentence|utterance"
)


def last_word(name: str | None) -> str:
    """`meta._Label` is a `label`."""
    return (name or "").rpartition(".")[2].strip("_ ").lower()


def names_label(name: str | None) -> bool:
    word = last_word(name)
    return word in LABEL_NAMES and (word != "y" or "." not in (name or ""))  # not `box.y`


def names_identity(name: str | None) -> bool:
    """Whether it is a usual name for whose each row is, though not a sure one."""
    return bool(_IDENTITY.fullmatch(last_word(name)))


def names_vector(name: str | None) -> bool:
    return bool(_VECTOR.fullmatch(last_word(name)))


def names_detector_output(name: str | None) -> bool:
    """Whether it is what extractors report beside a vector: a confidence, a box or a status."""
    return bool(_DETECTOR_OUTPUT.fullmatch(last_word(name)))


def names_wrapper(name: str | None) -> bool:
    """Whether it is a usual key for the records of a reply, rather than the name of a class."""
    return bool(_WRAPPER.fullmatch(last_word(name)))


def names_provenance(name: str | None) -> bool:
    """Whether it tells how a row was made or stored."""
    return bool(_PROVENANCE.fullmatch(last_word(name))) and not names_identity(name)


def names_row_description(name: str | None) -> bool:
    return bool(_ROW_DESCRIPTION.fullmatch(last_word(name)))
