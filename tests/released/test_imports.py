"""A file that the first release imported means the same, and has the same ids, in later ones."""

import io
import sys

import pytest

from tests.support.command_line import CommandLine
from woodfrog.transfer import sources
from woodfrog.transfer.fields import Reading

FILE = "text,Author,role\nDune,Frank Herbert,novel\nHello,Ana,User\n"
# What the first release made of FILE, on standard input, with --extra-as-metadata.
IDS = ["6525ce99780883384415e57b", "be157d8e98d3dcb49293ca04"]
METADATA = [{"Author": "Frank Herbert", "role": "novel"}, {"Author": "Ana", "role": "User"}]


@pytest.mark.parametrize(
    "reading",
    [
        Reading(),
        Reading(extra_as_metadata=True),
        Reading(extra_as_metadata=True, as_fields=frozenset({"author"})),
    ],
)
def test_a_row_keeps_its_id_however_later_fields_are_read(monkeypatch, reading):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILE.encode())))
    with sources.open_source(sources.STANDARD_STREAM, "csv", reading, print) as source:
        assert [item.fields["id"] for item in source.items] == IDS


def test_later_fields_stay_metadata_until_asked_for(shared_stack, namespace, tmp_path):
    (file := tmp_path / "rows.csv").write_text(FILE)
    cli, frog = CommandLine(target=shared_stack.target), shared_stack.client
    command = ("import", file, "--namespace", namespace, "--extra-as-metadata")

    def stored():
        return [(each.author, each.metadata) for each in frog.list(namespace=namespace)]

    cli(*command)
    assert stored() == [(None, metadata) for metadata in METADATA]
    cli(*command, "--as-field", "author", "--overwrite")
    assert stored() == [("Frank Herbert", {"role": "novel"}), ("Ana", {"role": "User"})]
