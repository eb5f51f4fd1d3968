"""`woodfrog token`. It edits the token file, and calls no service."""

from pathlib import Path
from typing import Annotated

import typer

from woodfrog import namespaces, settings, tokens
from woodfrog.cli.options import Config, Json
from woodfrog.cli.output import Output
from woodfrog.errors import Reason

app = typer.Typer(help="Manage bearer tokens.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[tokens.Role, typer.Option(help="Each role includes those before it.")],
    prefix: Annotated[
        str | None,
        typer.Option(
            "--prefix",
            "--namespace",
            "-n",
            help="Confine it to this namespace and those below it. By default it reaches all.",
        ),
    ] = None,
    name: Annotated[str, typer.Option(help="A note of whose it is, kept in the file.")] = "",
    file: Annotated[
        Path | None,
        typer.Option(
            "--tokens", metavar="FILE", help="By default, the services' `tokens` setting."
        ),
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Make a token, print it once, and add its hash to the token file."""
    out = Output(as_json=as_json)
    path = settings.load(settings.ServiceSettings, config, tokens=file).tokens
    if not path:
        raise Reason.INVALID_ARGUMENT.error("name the token file with --tokens or WOODFROG_TOKENS")
    if not (name + (prefix or "")).isprintable():
        raise Reason.INVALID_ARGUMENT.error("the name and the prefix must be printable text")
    # An empty --prefix, as from an unset variable, must not make a token that reaches everything.
    grant = tokens.Grant(role=role, prefix="" if prefix is None else namespaces.check(prefix))
    try:
        secret = tokens.create(path, name, grant)
    except OSError as error:
        raise Reason.INVALID_ARGUMENT.error(f"cannot write {path}: {error.strerror}") from None
    out.result({"token": secret, "name": name, "role": role, "prefix": grant.prefix}, secret)
    reach = f"{prefix} and below" if prefix else "every namespace"
    out.note(f"This {role} token for {reach} is shown only once. Its hash is in {path}.")
