"""Named checkpoints in a data folder: written once, kept twice, and deleted when no save needs them."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import loftline
from loftline_client import Client, Rejected
from tests.serving import SPEC, gain, samples, serving, threaded_server

GAINS = {"first": 2.0, "second": -3.0}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    data = tmp_path_factory.mktemp("original")
    with serving(data) as client:
        client.create("m", SPEC)
        for name, planted in GAINS.items():
            client.reset("m")
            client.learn("m", *samples(300, gain=planted))
            client.checkpoint("m", name)
    save_again(data)
    return data


@pytest.fixture
def data(original, tmp_path):
    """A data folder whose model has two saves, which both hold the checkpoints in GAINS."""
    return shutil.copytree(original, tmp_path / "data")


def save_again(data):
    with serving(data) as client:
        client.resume("m")


def save_now(server, client):
    """As the server does from time to time, on a model that is idle."""
    client.resume("m")
    hosted = server.registry.get("m")
    server.registry.store.checkpoint(hosted.listed, hosted.learner.model, hosted.learner.bookmark)


def files(data, pattern):
    return sorted(data.glob(f"models/*/{pattern}"))


def stamps(data):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files(data, "*.checkpoint")}


def spoil(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 :] = content[len(content) // 2 :].replace(b"\0", b"\1", 1000)
    path.write_bytes(content)


def assert_whole(client):
    for name, planted in GAINS.items():
        client.rollback("m", name)
        assert gain(client) == pytest.approx(planted, rel=0.03)


def test_a_save_writes_one_models_bytes_however_many_checkpoints_it_has(tmp_path, monkeypatch):
    written, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda old, new: (written.append(old.stat().st_size), replace(old, new)))
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        client.create("m", SPEC)
        client.learn("m", *samples(300))
        save_now(server, client)
        [bare] = written
        for number in range(16):
            client.checkpoint("m", f"c{number}")
        save_now(server, client)
        before = stamps(tmp_path)
        written.clear()
        save_now(server, client)
        assert len(written) == 1 and bare < written[0] < 1.1 * bare
    written.clear()
    save_again(tmp_path)
    assert len(written) == 1 and len(before) == 32 and stamps(tmp_path) == before


def test_a_save_loads_where_it_lies_and_a_download_anywhere(data, tmp_path):
    newest = files(data, "*.loftline")[-1]
    loftline.load(newest).save(tmp_path / "saved")
    with serving(data) as client:
        with pytest.raises(Rejected, match=r"the upload keeps its checkpoint 'first' in files beside.*missing"):
            client.upload("m", newest, replace=True)
        client.download("m", tmp_path / "downloaded")
    for name in ("saved", "downloaded"):
        with serving(tmp_path / f"from-{name}") as client:
            client.upload("m", tmp_path / name)
            assert_whole(client)
        assert [path.name for path in stamps(tmp_path / f"from-{name}")] == [path.name for path in stamps(data)]


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("harm", [spoil, Path.unlink])
@pytest.mark.parametrize("copy", "ab")
def test_one_lost_copy_costs_nothing_and_is_made_good_at_the_next_save(data, copy, harm, running):
    path = files(data, f"*.{copy}.checkpoint")[0]
    sound, before = path.read_bytes(), stamps(data)
    if not running:
        harm(path)
    with serving(data) as client:
        if running:
            harm(path)
        assert_whole(client)
    assert path.read_bytes() == sound and not files(data, "*.damaged")
    assert [other for other, stamp in stamps(data).items() if stamp != before[other]] == [path]


def test_files_go_once_neither_kept_save_refers_to_them(data):
    before, counts = set(stamps(data)), []
    with threaded_server(data) as server, Client(server.url) as client:
        client.forget_checkpoint("m", "first")
        client.checkpoint("m", "second")
        for _ in range(2):
            save_now(server, client)
            counts.append((len(before & set(stamps(data))), len(set(stamps(data)) - before)))
    assert counts == [(4, 2), (0, 2)]


@pytest.mark.parametrize("harm", [spoil, lambda path: os.truncate(path, 100)], ids=["arrays", "header"])
def test_what_a_damaged_save_may_need_stays_until_it_is_deleted(data, harm):
    before = set(stamps(data))
    harm(files(data, "*.loftline")[-1])
    with threaded_server(data) as server, Client(server.url) as client:
        assert_whole(client)
        client.checkpoint("m", "later")
        save_now(server, client)
        for name in (*GAINS, "later"):
            client.forget_checkpoint("m", name)
        save_now(server, client)
        save_now(server, client)
        assert set(stamps(data)) == before
        [damaged] = files(data, "*.damaged")
        damaged.unlink()
        save_now(server, client)
        assert not stamps(data)


def test_a_crash_at_any_step_of_a_save_loses_nothing(data, tmp_path, monkeypatch):
    crashes = []

    def copying_first(step):
        def call(*arguments):
            crashes.append(shutil.copytree(data, tmp_path / f"crash-{len(crashes)}"))
            return step(*arguments)

        return call

    with threaded_server(data) as server, Client(server.url) as client:
        client.checkpoint("m", "brief")
        save_now(server, client)
        client.forget_checkpoint("m", "brief")
        save_now(server, client)
        client.checkpoint("m", "second")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", copying_first(Path.replace))
            patch.setattr(Path, "unlink", copying_first(Path.unlink))
            save_now(server, client)
    assert len(crashes) == 6  # two copies and a save are written, and as many deleted
    for crash in crashes:
        with serving(crash) as client:
            assert_whole(client)
        save_again(crash)
        assert sorted(path.suffix for path in files(crash, "*")) == [".checkpoint"] * 4 + [".loftline"] * 2


def test_a_save_that_fills_the_disk_gives_the_room_back(data, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = files(data, "*")
    with threaded_server(data) as server, Client(server.url) as client:
        client.checkpoint("m", "third")
        with monkeypatch.context() as patch, pytest.raises(loftline.LoftlineError, match="disk is full"):
            patch.setattr("loftline.model.write_model", full)
            save_now(server, client)
        assert files(data, "*") == before
    assert loftline.load(files(data, "*.loftline")[-1]).checkpoints == (*GAINS, "third")
