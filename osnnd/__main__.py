"""`python -m osnnd` is `osnnd`."""

from osnnd.cli.osnnd import main

main()
