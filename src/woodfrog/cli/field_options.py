"""Gives `add` and `update` an option for each optional field in the table of `woodfrog.fields`."""

import functools
import inspect
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Annotated, Any

import typer

from woodfrog import fields
from woodfrog.cli.options import declare, flag, json_object, time_option
from woodfrog.fields import Field, Kind

_OPTIONAL = [field for field in fields.CONTENT if field.kind is not Kind.TEXT]


def with_field_options(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Replace a command's parameter `details` with the options, and pass their values in it."""
    offered = [field for field in _OPTIONAL if field.name not in without]

    @functools.wraps(command)
    def run(*arguments: Any, **given: Any) -> None:
        details = {field.name: _value(field, given.pop(field.name)) for field in offered}
        command(*arguments, details=details, **given)

    options = [flag(field.name, _option(field)) for field in offered]
    parameters = list(inspect.signature(command).parameters.values())
    at = [parameter.name for parameter in parameters].index("details")
    declare(run, [*parameters[:at], *options, *parameters[at + 1 :]])
    return run


def _option(field: Field) -> Any:
    help = field.help
    match field.kind:
        case Kind.NAMES:
            name = "--" + field.singular.replace("_", "-")
            return Annotated[list[str] | None, typer.Option(name, help=help)]
        case Kind.JSON:
            return Annotated[str | None, typer.Option(metavar="JSON", help=help)]
        case Kind.NUMBER:
            return Annotated[float | None, typer.Option(help=help)]
        case Kind.TIME:
            return Annotated[datetime | None, time_option(help)]
    return Annotated[str | None, typer.Option(help=help)]


def _value(field: Field, given: Any) -> Any:
    return json_object(f"--{field.name}", given) if field.kind is Kind.JSON else given
