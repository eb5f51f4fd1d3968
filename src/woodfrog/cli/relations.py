"""The commands that store relations between entities, and walk along them."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

import typer

from woodfrog import diagrams, records
from woodfrog.cli.field_options import with_field_options
from woodfrog.cli.options import DryRun, Namespace, RequestId, connected, time_option
from woodfrog.cli.output import Output
from woodfrog.cli.writing import report
from woodfrog.client import Client
from woodfrog.errors import Reason
from woodfrog.namespaces import DEFAULT

_AsOf = Annotated[datetime | None, time_option("Only the relations that held at this time.")]


@connected
@partial(with_field_options, without=("type", "entities"))
def relate(
    frog: Client,
    out: Output,
    source_entity: Annotated[str, typer.Argument(metavar="SOURCE", help="An entity, such as Ana.")],
    relation: Annotated[str, typer.Argument(metavar="TYPE", help="Such as works_at.")],
    target_entity: Annotated[str, typer.Argument(metavar="TARGET", help="Another, such as Acme.")],
    namespace: Namespace = DEFAULT,
    id: Annotated[str | None, typer.Option(help="Its id. By default, one is generated.")] = None,
    *,
    details: dict[str, Any],
    supersedes: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A relation that it replaces. Repeat it for more."),
    ] = None,
    request_id: RequestId = None,
    dry_run: DryRun = False,
) -> None:
    """Store a relation between two entities. Those that are unknown are created."""
    written = frog.relate(
        source_entity,
        relation,
        target_entity,
        namespace=namespace,
        id=id,
        supersedes=supersedes,
        request_id=request_id,
        validate_only=dry_run,
        **details,
    )
    report(out, written, dry_run)
    if written.superseded and not out.as_json:
        out.line("\nIt would replace:" if dry_run else "\nIt replaces:")
        out.table(["id", "text"], [(each.id, each.text) for each in written.superseded])


@connected
def related(
    frog: Client,
    out: Output,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The entity to start at.")],
    namespace: Namespace = DEFAULT,
    to: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only a shortest chain to this entity.")
    ] = None,
    depth: Annotated[
        int | None, typer.Option(help="The most steps to take. By default 1, or 10 with --to.")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most relations to show.")] = 200,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", help="Only relations of this type. Repeat it for more."),
    ] = None,
    as_of: _AsOf = None,
    format: Annotated[
        Literal["table", "mermaid", "dot"], typer.Option(help="A table, or a diagram's source.")
    ] = "table",
) -> None:
    """Show how an entity is related to others."""
    if out.as_json and format != "table":
        raise Reason.INVALID_ARGUMENT.error("choose either --json or --format")
    way: dict[str, Any] = {"namespace": namespace, "types": types, "as_of": as_of}
    if depth is not None:
        way["depth"] = depth
    found = frog.related(name, limit=limit, **way) if to is None else frog.path(name, to, **way)
    if format == "table":
        out.result(found, lambda: _table(out, found.relations))
    else:
        print(diagrams.mermaid(found) if format == "mermaid" else diagrams.dot(found))
    if found.truncated:
        out.warn(
            f"There are more relations than these {len(found.relations):,}."
            if to is None
            else "The search stopped at its limit, so there may be a longer chain."
        )


@connected
def relations(
    frog: Client,
    out: Output,
    namespace: Namespace = DEFAULT,
    entities: Annotated[
        list[str] | None,
        typer.Option(
            "--entity", metavar="NAME", help="Only those from or to it. Repeat it for more."
        ),
    ] = None,
    type: Annotated[str | None, typer.Option(help="Only those of this type.")] = None,
    as_of: _AsOf = None,
    include_superseded: Annotated[
        bool, typer.Option("--include-superseded", help="Include those that have ended.")
    ] = False,
) -> None:
    """List relations, oldest first. `delete` takes their ids."""
    found = frog.list_relations(
        namespace=namespace,
        entities=entities,
        type=type,
        as_of=as_of,
        include_superseded=include_superseded,
    )
    out.result(found, lambda: _table(out, found))


def _table(out: Output, found: Iterable[records.Relation]) -> None:
    rows = ((r.source, r.type, r.target, r.event_time, r.valid_until, r.id) for r in found)
    if not out.table(["source", "type", "target", "since", "until", "id"], rows):
        out.note("No relations.")
