"""The command lines of the tools that are compared."""

import sys
from argparse import ArgumentParser

PROGRAM = [sys.executable, "-m", "denoiser_cli"]


def add_peer_option(parser: ArgumentParser, placeholders: str) -> None:
    usage = "run as 'COMMAND INPUT -o OUTPUT', unless it holds {input} and {output}; " + placeholders
    parser.add_argument("--peer", nargs=2, action="append", default=[], metavar=("NAME", "COMMAND"), help=usage)


def filled(template: list[str], **values: object) -> list[str]:
    """With each {name} replaced. A command that does not place {input} gets `INPUT -o OUTPUT` at its end."""
    if not any("{input}" in word for word in template):
        template = [*template, "{input}", "-o", "{output}"]
    for name, value in values.items():
        template = [word.replace(f"{{{name}}}", str(value)) for word in template]
    return template
