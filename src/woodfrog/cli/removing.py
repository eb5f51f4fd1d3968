"""The commands that remove memories. Each removes what was named, never what is similar."""

import re
import sys
from typing import Annotated

import typer

from woodfrog import records
from woodfrog.cli.deletion import Deletion
from woodfrog.cli.options import DryRun, IfVersion, Namespace, RequestId, Space, connected
from woodfrog.cli.output import Output, counted, one_line
from woodfrog.cli.reading import say_coverage
from woodfrog.client import Client
from woodfrog.errors import Reason
from woodfrog.namespaces import DEFAULT

_invalid = Reason.INVALID_ARGUMENT.error


def _can_ask(out: Output) -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not out.as_json


def _report(out: Output, deleted: records.Deleted, dry_run: bool) -> None:
    ids = ", ".join(one_line(memory.id) for memory in deleted.memories)
    effect = f"{'would delete' if dry_run else 'deleted'} {counted(deleted.deleted_count)}"
    out.result(deleted, f"{effect}: {ids}" if ids else effect)
    if ids and not dry_run:
        out.note("`woodfrog undelete ID` brings one back.", "dim")


@connected
def delete(
    frog: Client,
    out: Output,
    ids: Annotated[
        list[str], typer.Argument(metavar="ID...", help="All are checked before any is deleted.")
    ],
    namespace: Namespace = DEFAULT,
    if_version: IfVersion = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Skip unknown and deleted ids.")
    ] = False,
    request_id: RequestId = None,
    dry_run: DryRun = False,
) -> None:
    """Delete memories by id. `undelete` brings them back."""
    if if_version is not None and len(ids) > 1:
        raise _invalid("--if-version goes with a single id")
    versions = {} if if_version is None else {ids[0]: if_version}
    deletion = Deletion(frog, namespace, versions, allow_missing, request_id)
    deleted = deletion.run(list(dict.fromkeys(ids)), dry_run=dry_run)
    _report(out, deleted, dry_run)


@connected
def forget(
    frog: Client,
    out: Output,
    description: Annotated[str, typer.Argument(metavar="DESCRIPTION", help="What to search for.")],
    namespace: Namespace = DEFAULT,
    ids: Annotated[
        list[str] | None,
        typer.Option(
            "--id",
            metavar="ID[@VERSION]",
            help="Confirm this match without being asked. Repeat it for more.",
        ),
    ] = None,
    limit: Annotated[int, typer.Option(help="The most matches to show.")] = 10,
    space: Space = None,
    request_id: RequestId = None,
    dry_run: DryRun = False,
) -> None:
    """Show the memories that match a description, and delete those that you confirm."""
    found = frog.search(description, namespace=namespace, limit=limit, space=space)
    matches = [hit.memory for hit in found.hits]
    say_coverage(out, found)
    if ids:
        versions = dict(_confirmed(matches, name) for name in ids)
    elif not matches:
        raise Reason.NOT_FOUND.error(f"nothing in the namespace {namespace} matches")
    else:
        rows = [(place, m.id, m.version, m.text) for place, m in enumerate(matches, 1)]
        out.result(found, lambda: out.table(["#", "id", "version", "text"], rows))
        if not _can_ask(out):
            raise _invalid(
                "nothing was deleted: confirm each match with --id ID or --id ID@VERSION"
            )
        versions = {memory.id: memory.version for memory in _ask(out, matches)}
    deletion = Deletion(frog, namespace, versions, allow_missing=False, request_id=request_id)
    deleted = deletion.run(list(versions), dry_run=dry_run)
    _report(out, deleted, dry_run)


def _confirmed(matches: list[records.Memory], name: str) -> tuple[str, int]:
    versions = {memory.id: memory.version for memory in matches}
    if name in versions:
        return name, versions[name]
    id, _, version = name.rpartition("@")
    if id in versions and version.isdecimal():
        return id, int(version)
    raise Reason.NOT_FOUND.error(f"nothing was deleted: {name!r} is not among the matches")


def _ask(out: Output, matches: list[records.Memory]) -> list[records.Memory]:
    numbered = {str(place): memory for place, memory in enumerate(matches, 1)}
    while True:
        question = "\nDelete which? Give numbers from the # column, or Enter for none"
        words = re.findall(r"[^\s,]+", typer.prompt(question, default="", show_default=False))
        if all(word in numbered for word in words):
            return [numbered[word] for word in words]
        out.warn(f"Use numbers from 1 to {len(matches)}, such as: 1 3")


@connected
def erase(
    frog: Client,
    out: Output,
    id: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Without an id, the whole namespace is erased."),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", help="The namespace. Required to erase a whole one."),
    ] = None,
    expected_count: Annotated[
        int | None,
        typer.Option(help="To erase a namespace: how many memories `count` shows in it."),
    ] = None,
    include_children: Annotated[
        bool,
        typer.Option("--include-children", help="Also erase, and count, the namespaces below it."),
    ] = False,
    if_version: IfVersion = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    request_id: RequestId = None,
    dry_run: DryRun = False,
) -> None:
    """Remove a memory or a namespace for good, with its history and what was derived from it."""
    if id is None:
        if namespace is None or expected_count is None or if_version is not None:
            raise _invalid(
                "give an ID; or, to erase a whole namespace, --namespace and --expected-count "
                "(see `woodfrog count`) and no --if-version"
            )
        erased: records.Erased = frog.erase_namespace(
            namespace,
            expected_count=expected_count,
            include_children=include_children,
            request_id=request_id,
            validate_only=dry_run,
        )
    else:
        if expected_count is not None:
            raise _invalid("--expected-count is for a whole namespace, so it takes no ID")
        if include_children:
            raise _invalid("--include-children is for a whole namespace, so it takes no ID")
        namespace = DEFAULT if namespace is None else namespace
        if _can_ask(out) and not (yes or dry_run):
            memory = frog.get(id, namespace=namespace, show_deleted=True)
            out.table(["id", "version", "text"], [(memory.id, memory.version, memory.text)])
            derived = frog.erase(id, namespace=namespace, validate_only=True).erased_count - 1
            more = f", and {counted(derived)} derived from it," if derived else ""
            typer.confirm(f"\nErase it{more} for good?", abort=True)
            if_version = memory.version if if_version is None else if_version
        erased = frog.erase(
            id,
            namespace=namespace,
            if_version=if_version,
            request_id=request_id,
            validate_only=dry_run,
        )
    out.result(erased, f"{'would erase' if dry_run else 'erased'} {counted(erased.erased_count)}")
    if isinstance(erased, records.ErasedNamespace) and erased.remaining_below:
        out.warn(
            f"Namespaces below it still hold {counted(erased.remaining_below)}. "
            "--include-children erases those too."
        )
    if not (erased.scrubbed or dry_run):
        out.warn("Its bytes are still being removed from the data folder, in the background.")
