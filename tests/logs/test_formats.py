"""Each binary format gives back the numbers that were written."""

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from loftline import InputError, read_spec
from loftline.logs.options import LogOptions
from loftline.logs.samples import read_samples
from tests.logs.writers import write_dataflash, write_ulog

SPEC = read_spec({"inputs": {"u": {"range": [0, 9]}}, "outputs": {"y": "u"}})
T = 1 + np.arange(101) / 100
SLOW = T[::4]


def check(path, **channels):
    """Every file here holds u = 2t and y = 3t."""
    samples = read_samples(SPEC, [path], LogOptions(channels))
    np.testing.assert_allclose(np.column_stack([samples.t, samples.x, samples.y]), np.outer(T, [1, 2, 3]), rtol=1e-6)


def test_parquet_with_a_timestamp(tmp_path):
    time = pa.array(np.round(T * 1e6).astype(np.int64), pa.timestamp("us"))
    table = pa.table({"time": time, "u": (2 * T).astype(np.float32), "y": 3 * T, "mode": ["hover"] * len(T)})
    pq.write_table(table, tmp_path / "log.parquet", row_group_size=30)
    check(tmp_path / "log.parquet")


def test_matlab_vectors_matrices_and_structures_with_their_own_clocks(tmp_path):
    path = tmp_path / "log.mat"
    savemat(path, {"t": T, "u": 2 * T[:, None], "all": np.outer(T, [0, 3]), "pilot": "A"})
    check(path, y="all[1]")
    savemat(path, {"log": {"servo": {"time": SLOW, "u": 2 * SLOW}, "t": T, "imu": {"y": 3 * T}}})
    check(path)
    savemat(path, {"t": T, "u": SLOW, "y": T})
    with pytest.raises(InputError, match="'u' has 26 values but 't' has 101"):
        check(path)


def test_matlab_7_3(tmp_path):
    path = tmp_path / "log.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["t"], file["u"], file["imu/all"] = T[None], 2 * T[None], np.outer([0, 3], T)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    check(path, y="imu.all[1]")


@pytest.fixture
def ulog(tmp_path):
    topics = {
        ("motors", 0): (SLOW, np.outer(SLOW, [7, 7])),
        ("motors", 1): (SLOW, np.outer(SLOW, [0, 2])),
        ("gyro", 2): (T, np.outer(T, [3, 0])),
    }
    return write_ulog(tmp_path / "log.ulg", topics)


def test_an_instance_can_be_picked_and_a_lone_one_needs_no_number(ulog):
    check(ulog, u="motors[1].v[1]", y="gyro.v[0]")
    check(ulog, u="motors_1_v_1", y="gyro[2].v[0]")


def test_an_unpicked_or_absent_instance_lists_the_channels_found(ulog):
    with pytest.raises(InputError, match=r"any of 'motors\[0\].v\[1\]', 'motors\[1\].v\[1\]'; pick one with --map u="):
        check(ulog, u="motors.v[1]", y="gyro.v[0]")
    with pytest.raises(InputError, match=r"no channel 'gyro\[0\].v\[0\]'.*'gyro\[2\].v\[0\]'"):
        check(ulog, u="motors[1].v[1]", y="gyro[0].v[0]")


def test_dataflash_with_instances_scaled_fields_and_a_cut_end(tmp_path):
    imu = [(round(t * 1e6), instance, gain * t) for t in T for instance, gain in ((0, 9), (1, 3))]
    servo = [(round(t * 1e3), round(200 * t)) for t in SLOW]
    messages = {"SRV": ("Ic", "TimeMS,Pos", servo), "IMU": ("QBf", "TimeUS,I,GyrX", [*imu, imu[-1]])}
    path = write_dataflash(tmp_path / "log.bin", messages, instanced=["IMU"])
    path.write_bytes(path.read_bytes()[:-5])
    check(path, u="SRV.Pos", y="IMU[1].GyrX")
    with pytest.raises(InputError, match=r"'IMU\[0\].GyrX', 'IMU\[1\].GyrX'"):
        check(path, u="SRV.Pos", y="IMU.GyrX")


@pytest.mark.parametrize("start", [b"PAR1", b"ULog\x01", b"\xa3\x95", b"MATLAB"])
def test_a_damaged_file_is_an_error_that_names_it(tmp_path, start):
    (path := tmp_path / "broken.mat").write_bytes(start + np.random.default_rng(0).bytes(300))
    with pytest.raises(InputError, match=r"broken\.mat"):
        check(path)
