"""The MAVLink bridge over real sockets. What it sends is taken apart here by the specification's layout."""

import itertools
import re
import struct
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import pytest
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as dialect

from loftline import InputError, read_spec
from loftline.logs.samples import read_samples
from loftline_client.bridge.mavlink import MavlinkBridge, relay, requests
from loftline_client.bridge.mavlink import vehicle as choice
from tests.bridge.commands import bridge_command
from tests.bridge.sockets import on_a_thread, udp
from tests.paths import DATA, ROOT, needs_public_data
from tests.serving import PATIENCE, eventually

TLOG = DATA / "vtol.tlog"
SPEC = read_spec(
    {
        "channels": {"u": "(SERVO_OUTPUT_RAW.servo1_raw - 1000) / 10", "y": "attitude.rollspeed"},
        "inputs": {"u": {"range": [0, 9], "control": True}},
        "outputs": {"y": {"formula": "u", "unit": "deg/s"}},
    }
)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """However slow the machine, nothing here times out."""
    for module, constant in ((relay, "IDLE_SECONDS"), (requests, "ACK_SECONDS"), (choice, "MOVED_SECONDS")):
        monkeypatch.setattr(module, constant, PATIENCE)


class Recorder(list):
    """In a link's place, where the rows themselves are to be checked."""

    def send(self, x, y, t):
        self.extend(np.c_[t, x, y])


@contextmanager
def running(spec=SPEC, **options):
    """Yields the bridge and a vehicle's socket. `bridge.feed` returns once the bridge has read the packets."""
    lines, rows = [], Recorder()
    bridge = MavlinkBridge(spec, port=0, report=lines.append, **options)

    def feed(packets, sender=None):
        marker, packets = dialect.MAVLink(None, 99, 99), iter(packets)
        while burst := list(itertools.islice(packets, 100)):
            before = bridge.counts["messages damaged"]
            for packet in burst:
                (sender or vehicle).sendto(packet, bridge.address)
            other.sendto(marker.ping_encode(0, 0, 0, 0).pack(marker)[:-1] + b"?", bridge.address)
            eventually(lambda before=before: bridge.counts["messages damaged"] > before)

    bridge.lines, bridge.rows, bridge.feed = lines, rows, feed
    with closing(bridge), udp() as vehicle, udp() as other, on_a_thread(bridge, rows):
        yield bridge, vehicle


def flight(boot_ms, steps, system=1, step_ms=20, slope=1, version_1=False):
    """u is the step's number, and y is `slope` times that in rad/s. The servo's message lies between two attitudes."""
    link = dialect.MAVLink(None, system, 1)
    yield link.heartbeat_encode(1, 3, 0, 0, 4).pack(link, version_1)
    for k in range(steps):
        ms = boot_ms + step_ms * k
        yield link.attitude_encode(ms, 0, 0, 0, slope * k, 0, 0).pack(link, version_1)
        for port, pwm in ((0, 1005 + 10 * k), (1, 7)):
            stamp = 1000 * (ms + step_ms // 2) % 2**32
            yield link.servo_output_raw_encode(stamp, port, pwm, *[0] * 7).pack(link, version_1)


def assert_aligned(rows, boot_ms, slope=1):
    t, u, y = np.transpose(rows)
    np.testing.assert_allclose(u, (1000 * t - boot_ms) / 20, atol=1e-6)
    np.testing.assert_allclose(np.radians(y), slope * u, atol=1e-6)
    assert (np.diff(t) > 0).all()


def test_loss_reordering_repeats_and_a_wrapping_clock():
    rng, boot_ms = np.random.default_rng(0), 2**32 // 1000 - 3000
    heartbeat, *sent = flight(boot_ms, 400)
    packets = [packet for packet in sent for _ in range(rng.choice(3, p=[0.1, 0.8, 0.1]))]
    order = np.argsort(np.arange(len(packets)) + rng.uniform(0, 15, len(packets)))
    with running() as (bridge, _):
        bridge.feed([heartbeat, *(packets[index] for index in order)])
    assert_aligned(bridge.rows, boot_ms)
    assert len(bridge.rows) >= len({packet for packet in packets if packet[7] == 30}) - 4
    assert not bridge.counts["reboots"] and bridge.counts["messages repeated"]
    assert any("high enough" in line for line in bridge.lines)


def test_nothing_is_made_up_across_an_outage_or_a_reboot():
    before, after = list(flight(600_000, 300)), list(flight(5_000, 100, slope=-1))
    silent = {packet for packet in before[151:301] if packet[7] == 36}
    with running() as (bridge, _):
        bridge.feed([packet for packet in before if packet not in silent] + before[1:2] + before[-3:-2])
        bridge.feed(after[:30] + before[-3:] + after[30:])
    rows = np.array(bridge.rows)
    assert_aligned(rows[:248], 600_000)
    assert_aligned(rows[248:], 5_000, slope=-1)
    assert len(rows) == 248 + 99 and not ((rows[:248, 1] > 49.5) & (rows[:248, 1] < 100.5)).any()
    assert bridge.counts["reboots"] == 1 and "from 606.0 s to 5.0 s" in "".join(bridge.lines)


@pytest.mark.parametrize(("system", "slope"), [(None, 1), (2, -1)])
def test_one_of_several_vehicles_is_followed(system, slope):
    station = dialect.MAVLink(None, 255, 190)
    both = zip(flight(9000, 50), flight(9000, 50, system=2, slope=-1), strict=True)
    with running(system=system) as (bridge, _), udp() as twin:
        bridge.feed([station.heartbeat_encode(6, 8, 0, 0, 4).pack(station), *itertools.chain(*both)])
        bridge.feed(flight(10_000, 30, system=system or 1, slope=5), twin)
    assert_aligned(bridge.rows, 9000, slope)
    assert len(bridge.rows) == 49 and sum("Ignoring system" in line for line in bridge.lines) == 2


def test_a_vehicle_that_fell_silent_may_come_back_from_another_port(monkeypatch):
    monkeypatch.setattr(choice, "MOVED_SECONDS", 0)
    with running() as (bridge, _), udp() as moved:
        bridge.feed(flight(90_000, 20))
        bridge.feed(flight(3000, 20), moved)
    assert len(bridge.rows) == 38 and bridge.counts["reboots"] == 1


def test_a_slow_input_is_waited_for_and_interpolated():
    packets = [packet for k, packet in enumerate(flight(9000, 200)) if packet[7] != 36 or (k - 2) // 3 % 25 == 0]
    with running() as (bridge, _):
        bridge.feed(packets)
    assert_aligned(bridge.rows, 9000)
    assert len(bridge.rows) == 175


def test_messages_split_between_packets_and_named_values():
    channels = {"u": "NAMED_VALUE_FLOAT[lift].value", "y": "RAW_IMU[1].xgyro"}
    link, stream = dialect.MAVLink(None, 1, 1), next(flight(0, 0))
    for k in range(20):
        values = [link.named_value_float_encode(500 + 20 * k, *pair) for pair in ((b"lift", k), (b"drag", -1))]
        gyros = [link.raw_imu_encode(500_000 + 20_000 * k, 0, 0, 0, 3 * k * n, *[0] * 5, id=n) for n in (0, 1)]
        stream += b"".join(message.pack(link) for message in values + gyros)
    spec = {"channels": channels, "inputs": {"u": {"range": [0, 9]}}, "outputs": {"y": "u"}}
    with running(read_spec(spec)) as (bridge, _):
        bridge.feed(stream[start : start + 50] for start in range(0, len(stream), 50))
    np.testing.assert_allclose(bridge.rows, [(0.5 + k / 50, k, 3 * k) for k in range(20)], atol=1e-9)


def crc(data):
    """CRC-16/MCRF4XX, bit by bit."""
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0x8408 * (value & 1)
    return value


@pytest.mark.parametrize("version_1", [False, True])
def test_it_sends_only_heartbeats_and_requests_for_rates_and_asks_again_after_a_reboot(version_1):
    autopilot, numbers = dialect.MAVLink(None, 7, 1), []

    def next_request():
        while True:
            packet = vehicle.recv(300)
            head = "<BBBBBB" if version_1 else "<BBxxBBBHx"
            marker, size, number, system, _, kind = struct.unpack_from(head, packet)
            payload = packet[struct.calcsize(head) : -2]
            assert (marker, size) == (0xFE if version_1 else 0xFD, len(payload)) and system not in (0, 7, 255)
            assert packet[-2:] == crc(packet[1:-2] + {0: b"\x32", 76: b"\x98"}[kind]).to_bytes(2, "little")
            numbers.append(number)
            if kind == 76:
                message, interval, *rest, command, system, component, tries = struct.unpack(
                    "<7fHBBB", payload.ljust(33, b"\0")
                )
                assert (interval, rest, command, system, component) == (40_000, [0] * 5, 511, 7, 1)
                return message, tries
            assert payload[4:6] == bytes([18, 8])  # neither a ground station nor an autopilot

    def answer(result):
        bridge.feed([autopilot.command_ack_encode(511, result).pack(autopilot, version_1)])

    with running(rate=25) as (bridge, vehicle):
        bridge.feed(flight(90_000, 5, system=7, version_1=version_1))
        assert next_request() == (36, 0)
        answer(dialect.MAV_RESULT_ACCEPTED)
        assert next_request() == (30, 0)
        answer(dialect.MAV_RESULT_UNSUPPORTED)
        bridge.feed(flight(1000, 5, system=7, version_1=version_1))
        assert next_request() == (36, 0)
    assert numbers == list(range(len(numbers)))
    assert "refused a rate for ATTITUDE (MAV_RESULT_UNSUPPORTED)" in "".join(bridge.lines)


def test_an_unanswered_request_is_repeated_with_its_count_and_then_given_up():
    asking, parser = requests.Requests(50, print), dialect.MAVLink(None)
    asking.ask([dialect.MAVLink_attitude_message, dialect.MAVLink_vfr_hud_message])
    sent = [parser.decode(bytearray(packet)) for k in range(20) for packet in asking.due(k * PATIENCE, 1, 1, False)]
    commands = [(message.param1, message.confirmation) for message in sent if message.get_type() != "HEARTBEAT"]
    assert commands == [(kind, tries) for tries in range(3) for kind in (30, 74)]


@pytest.mark.parametrize(
    ("step_ms", "left_out", "verdict"),
    [(250, None, r"too low to identify.* ATTITUDE 4\.?\d* Hz"), (100, None, "high enough"), (100, 36, "without SERVO")],
)
def test_it_says_whether_the_rates_will_do_and_can_keep_silent(step_ms, left_out, verdict):
    with running(rate=None) as (bridge, vehicle):
        bridge.feed(packet for packet in flight(1000, 120, step_ms=step_ms) if packet[7] != left_out)
        vehicle.setblocking(False)
        with pytest.raises(BlockingIOError):
            vehicle.recv(300)
    assert [bool(re.search(verdict, line)) for line in bridge.lines if "Arriving" in line] == [True]


def test_refusals_come_before_anything_listens():
    with pytest.raises(InputError, match="--allow"):
        MavlinkBridge(SPEC, "0.0.0.0", 0)
    with pytest.raises(InputError, match="from 1 to 1000 Hz"):
        MavlinkBridge(SPEC, port=0, rate=float("nan"))
    with pytest.raises(InputError, match=r"no channel 'ATTITUDE\.rolspeed'.*'ATTITUDE\.rollspeed'"):
        MavlinkBridge(read_spec(SPEC.to_mapping() | {"channels": {"u": "ATTITUDE.rolspeed", "y": "u"}}), port=0)


def test_the_example_plane_is_asked_for_rates_and_identified(service, client, name):
    with bridge_command("mavlink", name, "--spec", ROOT / "examples/plane.toml", "--url", service) as bridge:
        subprocess.run([sys.executable, ROOT / "examples/mavlink_plane.py", str(bridge.port), "30", "20"], check=True)
    eventually(lambda: (status := client.status(name)).learnt == status.samples)
    estimate = client.evaluate(name, [0, 0, 20])
    assert estimate.jacobian[0, :2] == pytest.approx([-5, 30], rel=0.1)
    assert f"{client.status(name).samples:,} rows sent" in bridge.errors and "high enough" in bridge.errors


@needs_public_data
def test_a_real_logs_packets_give_the_rows_that_the_file_does():
    with closing(mavutil.mavlogfile(str(TLOG))) as log:
        packets = [bytes(message.get_msgbuf()) for message in iter(log.recv_msg, None)]
    with running() as (bridge, _):
        bridge.feed(packets)
    samples = read_samples(SPEC, [TLOG])
    # Gaps and slow channels are judged by the usual step, which on a live link is the recent one. The rates in this
    # log are steady from 650 s.
    live, logged = (rows[rows[:, 0] > 650] for rows in (np.array(bridge.rows), np.c_[samples.t, samples.x, samples.y]))
    np.testing.assert_allclose(live, logged, atol=1e-9)
    assert len(live) > 600 and "too low to identify" in "".join(bridge.lines)
