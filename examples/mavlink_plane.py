"""A stand-in for an autopilot: one roll axis behind pymavlink. At 20 m/s, a full aileron gives 30 rad/s^2.

Like a real one, it sends each message at 4 Hz until it is asked for more.
"""

import argparse
import math
import time

from pymavlink import mavutil

STEP_MS, BOOT_MS = 5, 30_000
DEFAULT_PERIOD_MS = 250
KINDS = 4  # of message that it sends

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("port", type=int, nargs="?", default=14550)
parser.add_argument("seconds", type=float, nargs="?", default=60)
parser.add_argument("speed_up", type=float, nargs="?", default=1)
options = parser.parse_args()

mavlink = mavutil.mavlink
link = mavutil.mavlink_connection(f"udpout:127.0.0.1:{options.port}", source_system=1, source_component=1)
periods_ms = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1000}
role = mavlink.MAV_TYPE_FIXED_WING, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
p, due = 0.0, time.monotonic()

for ms in range(BOOT_MS, BOOT_MS + round(1000 * options.seconds), STEP_MS):
    t = (ms - BOOT_MS) / 1000
    speed_up = options.speed_up if len(periods_ms) == KINDS else 1  # in real time until every rate is set
    due += STEP_MS / 1000 / speed_up
    time.sleep(max(0.0, due - time.monotonic()))
    airspeed = 20 + 5 * math.sin(0.3 * t)
    pwm = round(1500 + 60 * (math.sin(2.3 * t) + math.sin(5.9 * t) + math.sin(9.7 * t)))
    for message in (
        link.mav.heartbeat_encode(*role, 0, 0, mavlink.MAV_STATE_ACTIVE),
        link.mav.attitude_encode(ms, 0, 0, 0, p, 0, 0),
        link.mav.servo_output_raw_encode(1000 * ms % 2**32, 0, pwm, *[0] * 7),
        link.mav.vfr_hud_encode(airspeed, airspeed, 0, 50, 100, 0),
    ):
        if ms % periods_ms.get(message.get_msgId(), DEFAULT_PERIOD_MS) < STEP_MS:
            link.mav.send(message)
    while request := link.recv_match(type="COMMAND_LONG"):
        if request.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            periods_ms[int(request.param1)] = request.param2 / 1000
            link.mav.command_ack_send(request.command, mavlink.MAV_RESULT_ACCEPTED)
    p += STEP_MS / 1000 * (30 * (airspeed / 20) ** 2 * (pwm - 1500) / 500 - 5 * airspeed / 20 * p)
