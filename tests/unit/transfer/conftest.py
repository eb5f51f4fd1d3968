import pytest

from woodfrog.transfer import sources
from woodfrog.transfer.fields import Reading
from woodfrog.transfer.rows import BadRow


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        format = sources.format_of(path, None)
        with sources.open_source(path, format, Reading(**options), print) as source:
            items = list(source.items)
        bad = {item.line: item.problem for item in items if isinstance(item, BadRow)}
        return [item.fields for item in items if not isinstance(item, BadRow)], bad

    return read
