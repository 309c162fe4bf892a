"""Options that several commands share."""

import click

from stream_app.config import load

config_option = click.option(
    "--config",
    required=True,
    metavar="FILE",
    callback=lambda _context, _option, path: load(path),
    help="The TOML configuration file.",
)
stream_option = click.option(
    "--stream", "name", metavar="NAME", help="The stream, if the file has more than one."
)
listen_option = click.option(
    "--listen", metavar="HOST:PORT", help="Where to serve HTTP, in place of http.listen."
)
