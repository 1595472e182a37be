"""The bridge over real sockets, with packets built by `struct` from the printed layout."""

import re
import socket
import struct
import threading
from contextlib import ExitStack, closing, contextmanager
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from typer.testing import CliRunner

from loftline.errors import InputError
from loftline.spec import read_spec
from loftline_cli.main import app
from loftline_client import Client, ServiceError, connect
from loftline_client.bridge import Packets, UdpBridge
from loftline_client.bridge.layouts import flightgear_protocol
from loftline_client.excitation import Excitation
from tests.bridge.commands import bridge_command
from tests.bridge.sockets import on_a_thread, udp
from tests.serving import PATIENCE, SPEC, eventually, samples, threaded_server


@pytest.fixture
def simulator():
    with udp() as bound:
        yield bound


@pytest.fixture
def spec_file(tmp_path):
    (path := tmp_path / "spec.json").write_bytes(msgspec.json.encode(SPEC))
    return str(path)


@contextmanager
def running(url, name, packets=None, spec=SPEC, **options):
    lines = []
    bridge = UdpBridge(packets or Packets(read_spec(SPEC)), port=0, report=lines.append, **options)
    with closing(bridge), connect(url, name, spec) as link, on_a_thread(bridge, link):
        bridge.lines, bridge.link = lines, link
        yield bridge


def reply_layout(printed):
    """The offset of each field, by its label."""
    rows = re.findall(r"^ *\d+ +(\d+) +(.*)$", printed.partition("From the bridge")[2], re.MULTILINE)
    return {" ".join(label.split()): int(offset) for offset, label in rows}


def test_the_command_learns_and_answers_as_its_layout_says(service, client, name, simulator, spec_file):
    options = ["--spec", spec_file, "--url", service, "--byte-order", "big", "--bits", "32", "--keep-within", "50"]
    with bridge_command("udp", name, *options) as bridge:
        simulator.sendto(b"short", address := ("127.0.0.1", bridge.port))
        simulator.recv(4096)
        for x, y, t in zip(*samples(400), strict=True):
            simulator.sendto(struct.pack(">5f", t, *x, *y), address)
            reply = simulator.recv(4096)
    field = {label: struct.unpack_from(">f", reply, at)[0] for label, at in reply_layout(bridge.printed).items()}
    assert len(reply) == 4 * len(field)
    assert (field["t"], field["x a"], field["inside"]) == pytest.approx((t, x[0], 1))
    assert field["value y"] == pytest.approx(x[0] ** 2 + 2 * x[1], abs=0.02)
    assert [field[f"jacobian d {pair}"] for pair in ("y / d u", "z / d a", "z / d u")] == pytest.approx(
        [2, 1, -1], abs=0.02
    )
    assert field["identified d y / d u"] == 1 and 0 < field["jacobian_std d y / d u"] < 0.02
    assert client.status(name).stored == 400
    assert "one has 5 bytes, and 5 floats of 32 bits make 20" in bridge.errors
    assert "400 answered, 1 of the wrong size" in bridge.errors


@pytest.mark.parametrize(("bits", "code"), [(64, "5d"), (32, "5f")])
def test_bad_packets_are_counted_and_never_learnt(service, client, name, simulator, bits, code):
    rows = np.column_stack([(data := samples(100))[2], *data[:2]])
    with running(service, name, Packets(read_spec(SPEC), bits=bits)) as bridge:
        with socket.socket(type=socket.SOCK_DGRAM) as reversed_sender:
            for number, row in enumerate(rows, 1):
                reversed_sender.sendto(struct.pack(f">{code}", *row), bridge.address)
                eventually(lambda number=number: bridge.counts.total() == number)
        good = struct.pack(f"<{code}", *rows[1])
        for packet in (b"", good[:-1], good + good, struct.pack(f"<{code}", 0.5, 0.5, 0.5, np.inf, 0.5), good):
            simulator.sendto(packet, bridge.address)
            simulator.recv(4096)
    assert bridge.counts == {
        "in the wrong byte order": 100,
        "of the wrong size": 3,
        "with bad values": 1,
        "answered": 1,
    }
    assert any("y is inf" in line for line in bridge.lines)
    assert client.status(name).samples == 1


def exchange(simulator, bridge, *numbers):
    """The reply's fields by group."""
    simulator.sendto(struct.pack(f"<{len(numbers)}d", *numbers), bridge.address)
    names = "t", "version", "inside", "coverage", "value", "jacobian", "jacobian_std", "identified", "x", "command"
    groups = np.split(np.frombuffer(simulator.recv(4096), "<f8"), np.cumsum([1, 1, 1, 1, 2, 4, 4, 4, 2]))
    return {name: group.tolist() for name, group in zip(names, groups, strict=True)}


def test_a_lockstep_simulator_gets_a_reply_whatever_it_sends(service, client, name, simulator):
    client.create(name, SPEC)
    client.learn(name, *samples(300), wait=True)
    with running(service, name) as bridge:
        first = exchange(simulator, bridge, 3, np.nan, 0.5, 1, 0)
        assert (first["t"], first["version"], first["jacobian"]) == ([3], [-1], [0] * 4)
        for bad in (np.nan, np.inf):  # a bad sensor leaves the inputs good
            fresh = exchange(simulator, bridge, 4, 0.5, 0.2, bad, bad)
            assert fresh["version"] >= [0] and fresh["jacobian"] == pytest.approx([1, 2, 1, -1], abs=0.05)
        for numbers in ((5, 0.5, np.inf, 1, 0), (5, 0.5)):
            held = exchange(simulator, bridge, *numbers)
            assert [held[key] for key in ("t", "version", "identified")] == [[5], [-1], [0] * 4]
            assert held["jacobian"] == fresh["jacobian"] and held["jacobian_std"] == [np.inf] * 4


def test_a_reply_that_comes_back_is_not_answered_again(service, name, simulator):
    with running(service, name) as bridge:
        simulator.sendto(b"?", bridge.address)
        simulator.sendto(simulator.recv(4096), bridge.address)
        assert exchange(simulator, bridge, 7, 0.5, 0.5, 1, 0)["t"] == [7]


def test_a_held_command_acts_once_and_in_order(service, client, name, simulator):
    packets, done = Packets(read_spec(SPEC), commands=True), []

    def commander(verb):
        done.append((verb, getattr(client, verb)(name).samples))

    def fly(command, gain):
        x, y, t = samples(60, gain=gain, start=bridge.link.sent / 100)
        assert {exchange(simulator, bridge, *row, command)["command"][0] for row in np.c_[t, x, y]} == {command}
        bridge.link.flush()
        return client.evaluate(name, [0.3, 0.2]).jacobian[0, 1]

    with running(service, name, packets, commander=commander) as bridge:
        learnt = fly(0, gain=2)
        assert fly(1, gain=-5) == pytest.approx(learnt, abs=0.05) and client.status(name).frozen
        fly(2, gain=2)
        assert fly(3, gain=-1) == pytest.approx(-1, abs=0.1)
        assert exchange(simulator, bridge, 9, 0.5, 0.5, 1, 0, 1.5)["version"] == [-1]
    assert done == [("freeze", 60), ("resume", 120), ("reset", 180)]
    assert any("the command is 1.5" in line for line in bridge.lines)


def test_the_command_line_freezes_a_model(service, client, name, simulator, spec_file):
    with bridge_command("udp", name, "--spec", spec_file, "--url", service, "--commands") as bridge:
        bridge.address = "127.0.0.1", bridge.port
        assert exchange(simulator, bridge, 0, 0.5, 0.5, 1, 0, 1)["command"] == [1] and client.status(name).frozen
    assert re.findall(r"(\d+) +\d+ +command", bridge.printed) == ["6", "21"] and "1 for freeze" in bridge.printed


def test_options_add_the_failed_control_and_excitation_after_the_usual_fields(service, name, simulator, spec_file):
    options = "--spec", spec_file, "--url", service, "--keep-within", "0", "--health", "--excite", "u=0.1"
    flights = samples(600), samples(200, gain=-2, start=6)
    with bridge_command("udp", name, *options) as bridge:
        replies = []
        for row in np.vstack([np.c_[t, x, y] for x, y, t in flights]):
            simulator.sendto(struct.pack("<5d", *row), ("127.0.0.1", bridge.port))
            replies.append(np.frombuffer(simulator.recv(4096), "<f8"))
        simulator.sendto(b"short", ("127.0.0.1", bridge.port))
        held = np.frombuffer(simulator.recv(4096), "<f8")
    field = dict(zip(reply_layout(bridge.printed), np.transpose(replies), strict=True))
    usual = [f"{group} {label}".strip() for group, label in Packets(read_spec(SPEC)).reply]
    assert list(field)[: len(usual)] == usual
    event = np.transpose([field[f"event {key}"] for key in ("number", "t", "kind", "control")])
    assert not event[:600].any() and event[-1, [0, 2, 3]].tolist() == [1, 1, 1] and 6 <= event[-1, 1] < 8
    assert field["event gain"][-1] < 0 and field["available u"].all()
    shake = np.abs(field["excitation u"])
    assert shake.max() <= 0.1 and shake[500:600].max() < shake[600:].max() / 3
    assert held[-8:].tolist() == [*replies[-1][-8:-1], 0]


def test_a_jammed_actuator_is_marked_in_the_reply(service, name, simulator):
    inputs = {"u": {"range": [-1, 1], "control": True, "command": "wanted"}, "wanted": {"range": [-1, 1]}}
    spec, position = read_spec({"inputs": inputs, "outputs": {"y": "u"}}), 0.0
    with running(service, name, Packets(spec, health=True), spec, keep_within=0) as bridge:
        for t in np.arange(400) / 100:
            position += 0.3 * ((wanted := 0.5 * np.sin(5 * t)) - position) * (t < 3)
            simulator.sendto(struct.pack("<4d", t, position, wanted, 2 * position), bridge.address)
            *_, kind, control, _, available = np.frombuffer(simulator.recv(4096), "<f8")
            assert available or t > 3
    assert (kind, control, available) == (4, 1, 0)


def test_bad_excitation_is_refused_before_listening(spec_file):
    for item, message in (("u=big", "the peak a number"), ("a=0.1", "no control 'a'")):
        command = ["bridge", "udp", "any", "--spec", spec_file, "--layout", "--excite", item]
        assert message in CliRunner().invoke(app, command).output
    with pytest.raises(InputError, match="both or neither"):
        UdpBridge(Packets(read_spec(SPEC)), port=0, excitation=Excitation(SPEC, {"u": 0.1}))


def test_an_error_that_quotes_its_input_cannot_steer_the_terminal(spec_file):
    result = CliRunner().invoke(app, ["bridge", "udp", "m", "--spec", str(spec_file), "--excite", "\a\x1b[2J"])
    assert result.exit_code == 1 and r"--excite \x07\x1b[2J" in result.output


def test_asking_alone_with_replies_at_another_port(service, client, name, simulator):
    client.create(name, SPEC)
    client.learn(name, *samples(300), wait=True)
    packets, port = Packets(read_spec(SPEC), learn=False), simulator.getsockname()[1]
    with running(service, name, packets, reply_port=port) as bridge, socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(struct.pack("<3d", 7.0, 0.3, 1.1), bridge.address)
        reply = np.frombuffer(simulator.recv(4096), "<f8")
    estimate = client.evaluate(name, [0.3, 1.1])
    assert reply[:3].tolist() == [7, estimate.version, 0]
    np.testing.assert_array_equal(reply[4:10], [*estimate.value, *estimate.jacobian.ravel()])
    assert client.status(name).samples == 300


def test_samples_sent_while_the_service_is_away_arrive_later(tmp_path, simulator):
    with ExitStack() as later:
        with threaded_server(tmp_path) as server:
            bridge = later.enter_context(running(server.url, "away"))
        eventually(lambda: not bridge.link.connected)
        for row in range(5):
            assert exchange(simulator, bridge, row, 0.5, 0.5, 1, 0)["version"] == [-1]
        assert bridge.counts["unanswered"] == 5
        with threaded_server(tmp_path, port=server.port), Client(server.url) as client:
            eventually(lambda: bridge.link.connected)
            simulator.sendto(struct.pack("<5d", 5, 0.5, 0.5, 1, 0), bridge.address)
            assert struct.unpack_from("<d", simulator.recv(4096)) == (5,)
            later.close()
            assert client.status("away").samples == 6


def test_only_listed_senders_get_in(service, name, simulator):
    with pytest.raises(InputError, match="--allow"):
        UdpBridge(Packets(read_spec(SPEC)), "0.0.0.0", 0)
    with running(service, name, senders=["127.0.0.2"]) as bridge:
        simulator.sendto(struct.pack("<5d", 0, 0.5, 0.5, 1, 0), bridge.address)
        eventually(lambda: bridge.counts == {"from other senders": 1})


def test_what_a_packet_cannot_hold_is_refused():
    with pytest.raises(InputError, match="Count from the start"):
        Packets(read_spec(SPEC), bits=32).unpack(struct.pack("<5f", 1.7e9, 0, 0, 0, 0))
    inputs, outputs = {f"x{k}": {"range": [0, 1]} for k in range(64)}, {f"y{k}": f"x{k}" for k in range(64)}
    with pytest.raises(InputError, match="a UDP packet holds"):
        Packets(read_spec({"inputs": inputs, "outputs": outputs}))


def test_the_flightgear_file_has_one_property_for_each_field(tmp_path):
    (path := tmp_path / "spec.json").write_bytes(msgspec.json.encode(SPEC | {"outputs": {"<C&λ>": "a + u"}}))
    command = ["bridge", "udp", "any", "--spec", str(path), "--flightgear"]
    assert "--byte-order big" in CliRunner().invoke(app, command).output
    root = ElementTree.fromstring(CliRunner().invoke(app, [*command, "--byte-order", "big"]).output)
    assert [name.text for name in root.iterfind("*/output/chunk/name")] == ["t", "x a", "x u", "y <C&λ>"]
    nodes = [node.text for node in root.iterfind("*/input/chunk/node")]
    assert len(set(nodes)) == len(nodes) == 4 + 1 + 3 * 2 + 2
    assert {kind.text for kind in root.iter("type")} == {"double"}


def test_a_layout_that_overflows_flightgears_buffer_is_refused():
    def protocol(inputs, bits):
        spec = {
            "inputs": {f"x{k}": {"range": [0, 1]} for k in range(inputs)},
            "outputs": {f"y{k}": "x0" for k in range(20)},
        }
        return flightgear_protocol(Packets(read_spec(spec), "big", bits))

    assert protocol(33, 64).count("/loftline/reply") * 8 == 16296 and protocol(34, 32)
    with pytest.raises(InputError, match=r"16,784 bytes.*16,384: use --bits 32"):
        protocol(34, 64)


def test_the_bridge_stops_when_its_model_is_deleted(service, client, name, simulator):
    bridge = UdpBridge(Packets(read_spec(SPEC)), port=0)
    with pytest.raises(ServiceError) as caught, closing(bridge), connect(service, name, SPEC) as link:
        client.delete(name)
        simulator.sendto(struct.pack("<5d", 0, 0.5, 0.5, 1, 0), bridge.address)
        watchdog = threading.Timer(PATIENCE, bridge.stop)
        watchdog.daemon = True
        watchdog.start()
        bridge.run(link)
    watchdog.cancel()
    assert caught.value.status == 410 and not bridge.counts
