"""The importer's own decisions, against a scripted client."""

from types import SimpleNamespace

from woodfrog.errors import Reason
from woodfrog.transfer import importing
from woodfrog.transfer.sources import Item, Source


def run(rows, add_many):
    items = [Item(n, {"namespace": "n", "id": str(n)}, 1) for n in range(rows)]

    def answering(batch, **options):
        add_many([int(fields["id"]) for fields in batch])
        counts = {"created_count": len(batch), "updated_count": 0, "unchanged_count": 0}
        return SimpleNamespace(indexed=True, results=[], **counts)

    frog = SimpleNamespace(add_many=answering)
    importer = importing.Importer(frog, overwrite=False, validate_only=False, on_failure=id)
    list(importer.run(Source("file", iter(items), 0, int)))
    return importer.report


def test_push_back_that_outlasts_the_clients_own_retries_is_waited_out(monkeypatch):
    pauses = []
    monkeypatch.setattr(importing.time, "sleep", pauses.append)

    def add_many(batch):
        if len(pauses) < 3:
            raise Reason.OVERLOADED.error("busy", retry_after=7)

    report = run(10, add_many)
    assert (pauses, report.created_count, report.failed_count) == ([7, 7, 7], 10, 0)


def test_many_refused_rows_cost_a_linear_number_of_sent_rows():
    sent, stored = [], []

    def add_many(batch):
        sent.extend(batch)
        if bad := [place for place, n in enumerate(batch) if n % 3 == 0]:
            raise Reason.UNKNOWN_SPACE.error("no", item=bad[0])
        stored.extend(batch)

    assert run(3000, add_many).failed_count == 1000
    assert stored == [n for n in range(3000) if n % 3]
    assert len(sent) < 4 * 3000
