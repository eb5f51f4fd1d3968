"""Where the data folder is, when no setting says."""

import pytest

from woodfrog.settings import ServiceSettings


@pytest.fixture
def usual(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    return tmp_path / ".local/share/woodfrog"


def test_a_new_folder_follows_xdg_data_home_and_one_in_use_stays(usual, tmp_path):
    assert ServiceSettings().data == tmp_path / "xdg/woodfrog"
    usual.mkdir(parents=True)
    assert ServiceSettings().data == tmp_path / "xdg/woodfrog"
    (usual / "ledger.sqlite").touch()
    assert ServiceSettings().data == usual


@pytest.mark.parametrize("value", ["", "relative"])
def test_an_empty_or_relative_xdg_data_home_is_ignored(usual, monkeypatch, value):
    monkeypatch.setenv("XDG_DATA_HOME", value)
    assert ServiceSettings().data == usual
