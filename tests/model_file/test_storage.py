import json
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

import loftline
from loftline import ModelFileError, NewerFormatError, model_file
from loftline.model_file import FORMAT_VERSION, read_header
from tests.learn.reference import design_matrix
from tests.learn.systems import ENVELOPE, SPEC, both_engines, control_error, flight, measured, new_model, trained

FILTERED = SPEC | {"conditioning": {"cutoff_hz": 15}}

FORMATS = Path(__file__).with_name("formats")


def assert_same(model, other):
    np.testing.assert_allclose(model.evaluate(ENVELOPE).value, other.evaluate(ENVELOPE).value, atol=1e-11)
    np.testing.assert_allclose(model.assess(ENVELOPE).jacobian_std, other.assess(ENVELOPE).jacobian_std, rtol=1e-9)
    np.testing.assert_array_equal(model.assess(ENVELOPE).coverage, other.assess(ENVELOPE).coverage)


@pytest.mark.parametrize(*both_engines)
def test_a_model_saved_at_any_moment_goes_on_as_if_it_had_not_been(polish, tmp_path):
    x, t = flight(1, 3000), np.arange(3000) / 100
    y = np.r_[measured(x[:2000]), measured(x[2000:], (-1, 1)) + x[2000:, :1]]
    straight, resumed = new_model(polish, FILTERED), new_model(polish, FILTERED)
    straight.learn(x, y, t)
    for rows in np.split(np.arange(3000), [0, 3, 27, 333, 2005, 2009, 2013, 2050, 2401]):
        resumed.learn(x[rows], y[rows], t[rows])
        resumed.save(tmp_path / "model")
        number, resumed = resumed.version.number, loftline.load(tmp_path / "model")
        assert resumed.version.number == number
    assert_same(resumed, straight)
    assert resumed.events == straight.events != ()
    assert resumed.samples == 3000
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(*both_engines)
def test_freeze_reset_and_rollback(polish, tmp_path):
    model, x = trained(polish), flight(1, 500)
    model.checkpoint("healthy")
    model.freeze()
    model.notes["pilot"] = "first sortie"
    model.save(tmp_path / "model")
    model = loftline.load(tmp_path / "model")
    assert (model.frozen, model.checkpoints, model.notes) == (True, ("healthy",), {"pilot": "first sortie"})
    model.learn(x, measured(x, (-1, 1)))
    assert_same(model, trained(polish))
    model.resume()
    model.learn(x, measured(x, (-1, 1)))
    assert control_error(model, (-1, 1)) < 0.05
    damaged = model.version
    model.reset()
    assert not model.evaluate(ENVELOPE).value.any()
    model.rollback("healthy")
    assert_same(model, trained(polish))
    assert model.version.number > damaged.number
    assert damaged.evaluate(x[0]).jacobian[0, 2] < 0
    model.forget_checkpoint("healthy")
    with pytest.raises(ValueError, match="no checkpoint 'healthy'"):
        model.rollback("healthy")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    model = trained(rows=300)
    model.save(tmp_path / "model")
    model.notes["bad"] = object()
    with pytest.raises(ValueError, match="notes"):
        model.save(tmp_path / "model")
    assert loftline.load(tmp_path / "model").samples == 300
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_damaged_file_is_refused_or_still_right(tmp_path):
    model, path, rng = trained(rows=300), tmp_path / "model", np.random.default_rng(0)
    model.save(path)
    whole, refused = path.read_bytes(), 0
    for place in rng.integers(len(whole), size=40):
        path.write_bytes(whole[:place])
        with pytest.raises(ModelFileError, match="not a Loftline model, or is damaged"):
            loftline.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            assert_same(loftline.load(path), model)
        except ModelFileError:
            refused += 1
    assert refused > 20


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {entry: archive.read(entry) for entry in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for entry, data in members.items():
            if entry != name:
                archive.writestr(entry, data)
        with archive.open(name, "w") as member:
            change(member, members[name])
    return path


def test_a_pickle_in_a_file_is_never_run(tmp_path):
    trained(rows=50).save(tmp_path / "model")
    rewritten(tmp_path / "model", "model/gains.npy", lambda file, _: np.save(file, np.array([print], object)))
    with pytest.raises(ModelFileError, match="Object arrays cannot be loaded"):
        loftline.load(tmp_path / "model")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    trained(rows=50).save(tmp_path / "model")
    with pytest.raises(NewerFormatError, match=r"model has format version 99.*upgrade"):
        loftline.load(with_header(tmp_path / "model", format_version=99))


def with_header(path, **fields):
    return rewritten(path, "header.json", lambda file, data: file.write(json.dumps(json.loads(data) | fields).encode()))


@pytest.fixture
def beside(tmp_path):
    """A model file with the checkpoints "empty" and "trained" beside it."""
    model, x = new_model(), flight(1, 300)
    model.checkpoint("empty")
    model.learn(x, measured(x))
    model.checkpoint("trained")
    model.save(tmp_path / "model", checkpoints_beside=True)
    return tmp_path / "model"


@pytest.mark.parametrize("id_", ["../" + "0" * 32, "/" + "0" * 31, "0" * 32 + "\n", ""])
def test_a_checkpoints_id_cannot_name_another_path(beside, id_):
    with pytest.raises(ModelFileError, match=r"checkpoints\[0\]\.id"):
        loftline.load(with_header(beside, checkpoints=[{"name": "empty", "id": id_, "beside": True}]))


def test_two_checkpoints_cannot_share_an_id(beside):
    entries = [{"name": name, "id": read_header(beside).checkpoints[0].id, "beside": True} for name in "ab"]
    with pytest.raises(ModelFileError, match="'checkpoints' is missing or damaged"):
        loftline.load(with_header(beside, checkpoints=entries))


def test_one_checkpoints_file_does_not_pass_for_anothers(beside):
    empty, learnt = (sorted(beside.parent.glob(f"{entry.id}.*")) for entry in read_header(beside).checkpoints)
    empty[1].replace(learnt[1])
    model = loftline.load(beside)
    model.rollback("trained")
    assert model.evaluate(ENVELOPE).value.any()
    learnt[0].unlink()
    with pytest.raises(ModelFileError, match=r"'trained' in files beside.*is missing.*holds another checkpoint"):
        loftline.load(beside)


def test_a_checkpoints_file_is_migrated_from_its_own_format(beside, monkeypatch):
    migrated = []
    monkeypatch.setattr(model_file, "MIGRATIONS", (*model_file.MIGRATIONS, lambda _, arrays: migrated.append(arrays)))
    monkeypatch.setattr(model_file, "FORMAT_VERSION", FORMAT_VERSION + 1)
    loftline.load(with_header(beside, format_version=FORMAT_VERSION + 1))
    assert len(migrated) == 4


@pytest.mark.parametrize("format_version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_each_format_opens_whole_and_goes_on_learning(format_version):
    """It was saved 300 rows after `left` was reversed, with a checkpoint from just before."""
    model, x = loftline.load(FORMATS / f"{format_version}.loftline"), flight(2, 1000)
    assert (model.samples, model.checkpoints, model.notes) == (4300, ("healthy",), {"aircraft": "test"})
    assert [event.outputs for event in model.events] == [("m",)]
    assert control_error(model, (-1, 1)) < 0.03
    model.learn(x, measured(x, (-1, 1)), 43 + np.arange(1000) / 100)
    assert control_error(model, (-1, 1)) < 0.03
    assert len(model.events) == 1
    model.rollback("healthy")
    assert control_error(model) < 0.03


def test_an_unpolished_file_of_format_1_opens_whole_and_saves_as_the_present_format(tmp_path):
    """It was saved between two passes, with a checkpoint from 1,003 rows before."""
    model, x = loftline.load(FORMATS / "1-adam.loftline"), flight(2, 1000)
    assert model.evaluate(ENVELOPE[0]).value == pytest.approx(-0.6643173920431162, rel=1e-12)  # as its release gave
    model.save(tmp_path / "again")
    for learning in (model, again := loftline.load(tmp_path / "again")):
        learning.learn(x, measured(x))
    assert control_error(model) == control_error(again) < 0.03
    assert model.assess(ENVELOPE).identified.mean() > 0.8
    again.rollback("young")
    assert control_error(again) == pytest.approx(0.04861991350043299, rel=1e-6)


def with_arrays(path, change):
    with zipfile.ZipFile(path) as archive:
        header = archive.read("header.json")
        arrays = {name[:-4]: np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")}
    arrays = change(arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", header)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return path


@pytest.mark.parametrize("still", [[0], [2], [0, 1, 2, 3]])
def test_a_model_whose_inputs_have_not_all_moved_goes_on_exactly(still, tmp_path):
    """Its ratios of noise to motion are vast, which must not pass for damage."""
    model, x = new_model(True, SPEC), flight(0, 1500)
    x[:700, still] = 0.0
    model.learn(x[:700], measured(x[:700]))
    model.save(tmp_path / "model")
    loaded = loftline.load(tmp_path / "model")
    for each in model, loaded:
        each.learn(x[700:], measured(x[700:]))
    assert np.array_equal(loaded.evaluate(ENVELOPE).jacobian, model.evaluate(ENVELOPE).jacobian)


def with_clock(**fields):
    def change(arrays):
        clocks = {name: a.copy() for name, a in arrays.items() if name.endswith("resume/clock")}
        assert clocks
        for clock in clocks.values():
            clock[[*fields]] = tuple(fields.values())
        return arrays | clocks

    return change


FINE = SPEC | {"outputs": {"m": "s(alpha, q, cells=20) + left*s(alpha, cells=2) + right"}}
OTHER_ALGORITHMS = {
    "no state": lambda arrays: {
        name: a for name, a in arrays.items() if "resume/" not in name and "streams/" not in name
    },
    "another version": lambda arrays: {name: a + 1 if "resume/version" in name else a for name, a in arrays.items()},
    "absurd offsets": lambda arrays: {
        name: a - 1e300 * ("changes.offsets" in name) if a.dtype == float else a for name, a in arrays.items()
    },
    "absurd steps and filters": lambda arrays: {
        name: a + 1e300 if name.endswith(("aside", "metric", "source.means", "to_unique")) else a
        for name, a in arrays.items()
    },
    "absurd motion": lambda arrays: {
        name: a + 1e300 if name.endswith(("0/motion", "gate.mean")) else a for name, a in arrays.items()
    },
    "absurd centres": lambda arrays: {
        name: a - 1e100 if name.endswith("detector.centres") else a for name, a in arrays.items()
    },
    "a review in the future": with_clock(reviewed=2**63 - 1),
    "negative times": with_clock(period=-1.0, timed=-1.0, untimed=-1.0),
    "a shorter buffer": lambda arrays: {name: a[1:] if "resume/opening" in name else a for name, a in arrays.items()},
    "no equations": lambda arrays: {name: a for name, a in arrays.items() if "model/equations" not in name},
}


@pytest.mark.parametrize("change", OTHER_ALGORITHMS)
@pytest.mark.parametrize(("polish", "spec"), [(True, SPEC), (False, SPEC), (True, FINE)], ids=["small", "bare", "fine"])
def test_the_model_outlives_the_algorithm_that_wrote_it(polish, spec, change, tmp_path):
    model, x = new_model(polish, spec), flight(0, 7000)
    model.learn(x[:5000], measured(x[:5000]))
    model.checkpoint("healthy")
    model.learn(x[5000:5333], measured(x[5000:5333], (-1, 1)))
    model.save(tmp_path / "model")
    rebuilt = loftline.load(with_arrays(tmp_path / "model", OTHER_ALGORITHMS[change]))
    for served, expected in zip(
        *(msgspec.structs.astuple(m.evaluate(ENVELOPE))[:2] for m in (rebuilt, model)), strict=True
    ):
        np.testing.assert_allclose(served, expected, atol=1e-12)
    ratio = rebuilt.assess(ENVELOPE).jacobian_std / model.assess(ENVELOPE).jacobian_std
    assert 0.5 < np.median(ratio) < 2
    for learning in (model, rebuilt):
        learning.learn(x[5333:], measured(x[5333:], (-1, 1)))
    assert control_error(rebuilt, (-1, 1)) < 1.5 * control_error(model, (-1, 1)) + (0.003 if polish else 0.008)
    assert rebuilt.events == model.events != ()
    rebuilt.rollback("healthy")
    assert control_error(rebuilt) < 0.02


def test_the_format_page_names_every_array_of_the_model_and_its_formula_gives_the_value(tmp_path):
    model, x = new_model(spec=FINE), flight(0, 3000)
    model.learn(x, measured(x))
    model.save(tmp_path / "model")
    arrays, page = {}, (Path(__file__).parents[2] / "docs" / "model-file.md").read_text()
    with_arrays(tmp_path / "model", lambda found: arrays.update(found) or found)
    saved = {name.removeprefix("model/"): array for name, array in arrays.items() if name.startswith("model/")}
    assert [name for name in saved if f"{name.rsplit('/', 1)[-1]}`" not in page] == []
    parameters = np.r_[(saved["affine"] + saved["offsets"])[0], saved["coefficients"]]
    value = design_matrix(model.spec, ENVELOPE) @ parameters + saved["bias"]
    np.testing.assert_allclose(model.evaluate(ENVELOPE).value[:, 0], value, atol=1e-12)


@pytest.mark.parametrize("name", ["2-large", "2-medium"])
def test_a_format_2_model_larger_than_the_coarse_level_is_served_as_it_was_and_goes_on(name):
    """Its release solved the medium one exactly, and left the large one to ADAM. The notes hold what it served."""
    model, x = loftline.load(FORMATS / f"{name}.loftline"), flight(2, 3000)
    estimate, before = model.evaluate(ENVELOPE[:20]), control_error(model)
    np.testing.assert_allclose(estimate.value, model.notes["value"], atol=1e-12)
    np.testing.assert_allclose(estimate.jacobian, model.notes["jacobian"], atol=1e-12)
    model.learn(x, measured(x))
    assert control_error(model) < before + 0.002
    assert model.assess(ENVELOPE).identified[:, 0, 2:].mean() > 0.9
    assert model.events == ()
