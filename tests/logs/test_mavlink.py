"""Telemetry logs against pymavlink's own decoder."""

import numpy as np
import pytest
from pymavlink.dialects.v20 import ardupilotmega as dialect

from benchmarks.log_writers import write_tlog
from loftline import read_spec
from loftline.logs.binding import Wiring
from loftline.logs.formats import open_log
from loftline.logs.mavlink import message_values
from loftline.logs.samples import read_samples

EPOCH = 1.7e9
SPEC = read_spec(
    {
        "channels": {"u": "(SERVO_OUTPUT_RAW.servo1_raw - 1000) * VFR_HUD.airspeed", "y": "ATTITUDE.rollspeed"},
        "inputs": {"u": {"range": [0, 9]}},
        "outputs": {"y": {"formula": "u", "unit": "deg/s"}},
    }
)


def flight(version_1=False):
    """The radio delivers in bursts, a ground station talks too, and the 32-bit microseconds wrap."""
    vehicle, station = dialect.MAVLink(None, 1, 1), dialect.MAVLink(None, 255, 190)
    for k in range(100):
        boot = 4_294_000 + 20 * k
        messages = [
            vehicle.attitude_encode(boot, 0, 0, 0, k / 100, 0, 0),
            vehicle.servo_output_raw_encode(1000 * boot % 2**32, 0, 1000 + k, *[0] * 7),
            vehicle.servo_output_raw_encode(1000 * boot % 2**32, 1, *[7] * 8),
            vehicle.vfr_hud_encode(2, 0, 0, 0, 0, 0),
            vehicle.named_value_float_encode(boot, [b"lift", b"drag"][k % 2], k),
            vehicle.hil_state_quaternion_encode(1000 * boot, [1, k, 0, 0], *[-k] * 9, 0, 0, 0, 0, 0),
        ]
        arrival = EPOCH + k // 5 / 10
        yield from ((arrival, message.pack(vehicle, version_1)) for message in messages)
        yield arrival, station.attitude_encode(5, 9, 9, 9, 9, 9, 9).pack(station, version_1)


@pytest.mark.parametrize("version_1", [False, True])
def test_a_log_and_a_live_link_give_the_same_channels(tmp_path, version_1):
    packets = list(flight(version_1))
    path = write_tlog(tmp_path / "flight.dat", packets)
    live = {}
    for message in map(dialect.MAVLink(None).decode, (bytearray(packet) for _, packet in packets)):
        for channel, value in message_values(message).items() if message.get_srcSystem() == 1 else ():
            live.setdefault((channel.name, channel.unit), []).append(value)
    log = open_log(path)
    logged = {(c.name, c.unit): log.read([c], print)[0].tolist() for c in log.channels if c.field != "t"}
    assert logged == live
    assert live["NAMED_VALUE_FLOAT[drag].value", None] == list(range(1, 100, 2))

    samples = read_samples(SPEC, [path])
    k = np.arange(100)
    np.testing.assert_allclose(samples.t, 4294 + k / 50)
    np.testing.assert_allclose(np.hstack([samples.x, samples.y]).T, [2 * k, np.degrees(k / 100)], atol=1e-5)


def test_one_spec_serves_live_messages():
    link, wiring = dialect.MAVLink(None), Wiring(SPEC)
    latest = message_values(link.attitude_encode(0, 0, 0, 0, np.pi, 0, 0))
    latest |= message_values(link.servo_output_raw_encode(0, 0, 1500, *[0] * 7))
    latest |= message_values(link.vfr_hud_encode(2, 0, 0, 0, 0, 0))
    values = {b.name: latest[b.channel] * b.factor + b.offset for b in wiring.bind(list(latest))}
    assert wiring.derive(values) == pytest.approx([1000, 180])


def test_damaged_packets_cost_only_themselves(tmp_path):
    packets = list(flight())
    arrival, packet = packets[70]
    packets[70] = arrival, packet[:23] + b"\x55" + packet[24:]
    packets[140] = packets[140][0], b"noise"
    path = write_tlog(tmp_path / "flight.tlog", packets)
    path.write_bytes(path.read_bytes()[:-9])
    samples = read_samples(SPEC, [path])
    np.testing.assert_allclose(samples.y[:, 0], np.degrees(np.delete(np.arange(100), [10, 20]) / 100), atol=1e-5)
    assert "packets with a wrong checksum, left out: 1" in samples.readings[0].notes
