"""`osnnctl classify`."""

from typing import Annotated

import typer

from osnnd.cli.answers_output import IdColumn, print_answers, row_columns
from osnnd.cli.data_options import Data, Reading, reads_data
from osnnd.cli.osnnctl.target import Target, shape_for
from osnnd.cli.terminal import tell, waiting
from osnnd.client import Classifier
from osnnd.errors import Refused
from osnnd.wire.topics import DEFAULT_SOURCE

_COLUMNS = "label", "nearest", "ratio", "distance", "score", "reason", "runner_up"


@reads_data
def classify(
    target: Target,
    data: Data,
    reading: Reading,
    id_column: IdColumn = None,
    source: Annotated[
        str, typer.Option(metavar="NAME", help="Ask as this source.")
    ] = DEFAULT_SOURCE,
    observe: Annotated[
        bool,
        typer.Option(help="Whether the daemon also publishes, counts and groups the rows."),
    ] = True,
) -> None:
    """Ask the daemon about each row of a file, and print the answers as `osnnd predict` does.

    Example: osnnctl classify visitors.csv --id photo > answers.csv
    """
    status, keys = target.find_data_sockets()
    if not (endpoints := status["endpoints"]["request"]):
        raise Refused("no_input", "The daemon binds no request socket. Add one to request.bind.")
    extra_columns = [id_column] if id_column else []
    dataset = reading.read(
        data, shape_for(status, status), needs_labels=False, extra_columns=extra_columns
    )
    with Classifier(
        endpoints[0], source, observe=observe, timeout=target.seconds, keys=keys
    ) as classifier:
        try:
            with waiting("Asking"):
                results = classifier.classify_batch(dataset.vectors)
        except Refused as refusal:
            if len(results := refusal.details.get("results", [])) != len(dataset.vectors):
                raise
            tell(f"Warning: some rows have no answer. {refusal}")
    columns = row_columns(dataset, id_column, reading)
    columns |= {name: [getattr(result, name, None) for result in results] for name in _COLUMNS}
    print_answers(columns, [getattr(result, "model", None) for result in results], target.as_json)
