"""Data folders of earlier releases open whole, and those of later ones are refused untouched."""

import hashlib
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from loftline import NewerFormatError
from loftline.model_file import FORMAT_VERSION, HEADER
from loftline_client import Client
from loftline_service.launch import ServiceProcess
from loftline_service.settings import StartError
from loftline_service.storage import database
from tests.serving import SPEC, gain, samples, serving, threaded_server

FORMATS = Path(__file__).with_name("formats")
RELEASED = ["model-1-database-1", "model-2-database-1"]


def digests(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).digest())
        for path in folder.rglob("*")
    }


def make_newer(path):
    """Its arrays are compressed too, which in the present format is damage."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(HEADER, json.dumps(json.loads(members.pop(HEADER)) | {"format_version": FORMAT_VERSION + 1}))
        for name, content in members.items():
            archive.writestr(name, content, zipfile.ZIP_DEFLATED)


@pytest.fixture
def crashed(tmp_path):
    """A folder as a crash leaves it, with a write-ahead log and with all that a start would clear away."""
    with serving(tmp_path / "live") as client:
        client.create("m", SPEC)
        client.checkpoint("m", "empty")
    with serving(tmp_path / "live") as client:
        client.learn("m", *samples(10))
        data = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    (data / "models" / ("0" * 32)).mkdir()
    (data / "models" / "transfers" / "half").touch()
    return data


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_servers_folder_opens_whole_and_goes_on_learning(name, tmp_path):
    """The release learnt 1,000 rows with a gain of 2, and 800 with -2. It saved after 1,300 and 1,600, and was killed.

    Its checkpoints are from rows 1,000, 1,600 and 1,700, so the last is only in the log.
    """
    gains = {"healthy": 2, "reversed": -2, "logged": -2}
    shutil.unpack_archive(FORMATS / f"{name}.zip", tmp_path)
    for count in (1800, 2100):  # the second start is from this release's own save
        with serving(tmp_path) as client:
            status = client.status("m")
            assert (status.samples, status.learnt, status.skipped) == (count, count, 0)
            assert status.checkpoints == tuple(gains)
            assert gain(client) == pytest.approx(-2, rel=0.03)
            assert client.learn("m", *samples(100), stream="s", seq=count - 99).duplicates == 100
            client.learn("m", *samples(300, count, -2, count / 100), stream="s", seq=count + 1, wait=True)
            assert gain(client) == pytest.approx(-2, rel=0.03)
            assert [(event.outputs, event.sample) for event in client.events("m")] == [(("y",), 1020)]
    with serving(tmp_path) as client:
        for number, (checkpoint, planted) in enumerate(gains.items()):
            client.rollback("m", checkpoint)
            assert gain(client) == pytest.approx(planted, rel=0.03)
            client.learn("m", *samples(300, number, planted, 24 + 3 * number), stream="s", wait=True)
            assert gain(client) == pytest.approx(planted, rel=0.03)
    assert not list(tmp_path.rglob("*.damaged"))


def test_an_upgraded_folder_has_a_format_that_released_servers_refuse(tmp_path):
    shutil.unpack_archive(FORMATS / f"{RELEASED[-1]}.zip", tmp_path)
    ServiceProcess(tmp_path).kill()
    with closing(sqlite3.connect(tmp_path / "loftline.db")) as sql:
        assert sql.execute("PRAGMA user_version").fetchone()[0] == database.FORMAT > 1


@pytest.mark.parametrize("pattern", ["*.loftline", "*.b.checkpoint"])
def test_a_newer_model_file_stops_the_start_and_nothing_is_touched(crashed, pattern):
    [path] = crashed.glob(f"models/*/{pattern}")
    make_newer(path)
    before = digests(crashed)
    with pytest.raises(StartError, match=rf"{path.parent.name}: {path.name} has format version.*upgrade Loftline"):
        ServiceProcess(crashed).kill()
    assert digests(crashed) == before


def test_a_newer_database_stops_the_start_and_nothing_is_touched(crashed, tmp_path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(database, "FORMAT", database.FORMAT + 1)
        with serving(crashed) as client:
            client.learn("m", *samples(10))
            data = shutil.copytree(crashed, tmp_path / "later")
    before = digests(data)
    assert (data / "loftline.db-wal").stat().st_size
    with pytest.raises(StartError, match=rf"loftline.db is in storage format {database.FORMAT + 1}.*upgrade Loftline"):
        ServiceProcess(data).kill()
    assert digests(data) == before


def test_a_newer_file_that_appears_after_the_start_is_not_set_aside(crashed):
    with threaded_server(crashed) as server, Client(server.url) as client:
        path = max(crashed.glob("models/*/*.loftline"))
        make_newer(path)
        with pytest.raises(NewerFormatError):
            server.registry.store.restore(server.registry.get("m").listed)
        assert path.exists() and client.status("m").samples == 10
