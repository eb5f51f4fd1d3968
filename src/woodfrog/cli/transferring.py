"""`woodfrog import` and `woodfrog export`."""

import codecs
import sys
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer
from rich import progress

from woodfrog import fields, namespaces
from woodfrog.cli.options import Children, DryRun, connected, pairs
from woodfrog.cli.output import Output, counted, one_line
from woodfrog.client import Client
from woodfrog.errors import IncompleteError, Reason
from woodfrog.transfer import exporting, sources
from woodfrog.transfer.fields import Reading
from woodfrog.transfer.importing import DIFFERENT, Failure, Importer
from woodfrog.transfer.textfiles import Split

# One wrong column fails every row, so a terminal shows only the first failures. A file gets all.
_FAILURES_ON_A_TERMINAL = 20


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Reason.INVALID_ARGUMENT.error(
            f"--timezone: {name!r} is not a name such as UTC or Europe/Paris"
        ) from None


def _encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
        return name and codecs.lookup(name).name
    except LookupError:
        raise Reason.INVALID_ARGUMENT.error(
            f"--encoding: {name!r} is not a name such as cp1252 or shift_jis"
        ) from None


def _later_fields(names: list[str]) -> frozenset[str]:
    if unknown := set(names) - fields.LATER:
        raise Reason.INVALID_ARGUMENT.error(
            f"--as-field: {min(unknown)!r} is not one of {', '.join(sorted(fields.LATER))}"
        )
    return frozenset(names)


def _bar(out: Output) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=out.errors,
        transient=True,
        disable=out.as_json or not out.errors.is_terminal,
    )


@connected
def import_files(
    frog: Client,
    out: Output,
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="JSON Lines, JSON, CSV, TSV, text, Markdown, or an export of ChatGPT, Claude or "
            "mem0; - for standard input.",
        ),
    ],
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="The namespace for rows that name none.")
    ] = namespaces.DEFAULT,
    format: Annotated[
        sources.Format | None,
        typer.Option(help="The file's format. By default, from its extension."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a memory that has a row's id.")
    ] = False,
    skip_removed: Annotated[
        bool,
        typer.Option("--skip-removed", help="Do not bring back what was deleted or erased."),
    ] = False,
    extra_as_metadata: Annotated[
        bool, typer.Option("--extra-as-metadata", help="Put unknown fields in the metadata.")
    ] = False,
    as_field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="With --extra-as-metadata: read author or role as the field, not as metadata.",
        ),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Read a field as another, such as content=text."),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="The zone of times that give none, such as UTC."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2024.")
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(help="The encoding, if not Unicode. Excel's plain CSV is often cp1252."),
    ] = None,
    split: Annotated[
        Split, typer.Option(help="What makes one memory in a text or Markdown file.")
    ] = "paragraph",
    dry_run: DryRun = False,
) -> None:
    """Add the memories in files. Running it again adds nothing twice."""
    reading = Reading(
        namespace=namespaces.check(namespace),
        extra_as_metadata=extra_as_metadata,
        as_fields=_later_fields(as_field or []),
        renames=pairs("--rename", rename),
        timezone=_zone(timezone),
        date_order=date_order,
        encoding=_encoding(encoding),
        split=split,
    )
    formats = [sources.format_of(file, format) for file in files]

    def tell(failure: Failure) -> None:
        if importer.report.failed_count <= _FAILURES_ON_A_TERMINAL or not out.errors.is_terminal:
            out.note(one_line(f"{failure.file}, line {failure.line}: {failure.message}"), "red")
        elif importer.report.failed_count == _FAILURES_ON_A_TERMINAL + 1:
            out.note("More rows fail. To list them all, run again with 2> failures.txt", "red")

    importer = Importer(
        frog, overwrite=overwrite, validate_only=dry_run, on_failure=tell, skip_removed=skip_removed
    )
    report = importer.report
    try:
        with _bar(out) as bar:
            task = bar.add_task("importing")
            for file, its_format in zip(files, formats, strict=True):
                with sources.open_source(file, its_format, reading, out.note) as source:
                    bar.reset(task, total=source.size)
                    for _ in importer.run(source):
                        done = f"{one_line(file.name)}: {counted(report.row_count, 'row', 'rows')}"
                        bar.update(task, completed=source.position(), description=done)
    except BaseException:
        if report.row_count:
            out.result(report, report.summary(dry_run))
            out.warn("The import stopped early. Run it again to finish: nothing is added twice.")
        raise
    out.result(report, report.summary(dry_run))
    if report.restored_count:
        out.warn("Without --skip-removed, an import brings back what was deleted or erased.")
    if DIFFERENT in report.skipped:
        out.note("What is stored was kept. --overwrite replaces it with the export's version.")
    if report.failed_count:
        raise IncompleteError(
            "ROWS_FAILED",
            f"{report.failed_count:,} of {counted(report.row_count, 'row', 'rows')} failed. "
            "Fix them and run it again: nothing is added twice.",
        )
    if not (report.indexed or dry_run):
        out.note("`woodfrog wait` returns once all are searchable by meaning.", "dim")


@connected
def export(
    frog: Client,
    out: Output,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The file to write, or - for standard output.")
    ],
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="By default, every namespace.")
    ] = None,
    include_children: Children = False,
) -> None:
    """Write memories as JSON Lines, with their ids, fields and times."""
    lines = exporting.lines(frog, namespace, include_children=include_children)
    if file == sources.STANDARD_STREAM:
        sys.stdout.writelines(lines)
        return
    with out.activity("exporting"):
        count = exporting.write(file, lines)
    out.result({"exported_count": count, "file": str(file)}, f"exported {counted(count)} to {file}")
