"""A module for each page. Its templates are in the folder of the same name."""

from osnnd.daemon.transports.http.console.pages import (
    accuracy,
    classes,
    history,
    models,
    now,
    review,
    strangers,
)

ROUTES = [
    route
    for page in (now, strangers, review, classes, history, accuracy, models)
    for route in page.ROUTES
]
