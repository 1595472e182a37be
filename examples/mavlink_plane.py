"""A stand-in for an autopilot: one roll axis behind pymavlink. At 20 m/s, a full aileron gives 30 rad/s^2.

Like a real one, it sends each message at 4 Hz until it is asked for more. Arguments: [PORT [SECONDS [SPEED-UP]]].
"""

import math
import sys
import time

from pymavlink import mavutil

port, seconds, speed_up = map(float, sys.argv[1:] + ["14550", "60", "1"][len(sys.argv) - 1 :])
STEP_MS, BOOT_MS = 5, 30_000
mavlink = mavutil.mavlink
link = mavutil.mavlink_connection(f"udpout:127.0.0.1:{port:.0f}", source_system=1, source_component=1)
periods_ms = {mavlink.MAVLINK_MSG_ID_HEARTBEAT: 1000}
p, due = 0.0, time.monotonic()

for ms in range(BOOT_MS, BOOT_MS + round(1000 * seconds), STEP_MS):
    t = (ms - BOOT_MS) / 1000
    due += STEP_MS / 1000 / (speed_up if len(periods_ms) == 4 else 1)  # in real time until every rate is set
    time.sleep(max(0.0, due - time.monotonic()))
    airspeed = 20 + 5 * math.sin(0.3 * t)
    pwm = round(1500 + 60 * (math.sin(2.3 * t) + math.sin(5.9 * t) + math.sin(9.7 * t)))
    for message in (
        link.mav.heartbeat_encode(mavlink.MAV_TYPE_FIXED_WING, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 4),
        link.mav.attitude_encode(ms, 0, 0, 0, p, 0, 0),
        link.mav.servo_output_raw_encode(1000 * ms % 2**32, 0, pwm, *[0] * 7),
        link.mav.vfr_hud_encode(airspeed, airspeed, 0, 50, 100, 0),
    ):
        if ms % periods_ms.get(message.get_msgId(), 250) < STEP_MS:
            link.mav.send(message)
    while request := link.recv_match(type="COMMAND_LONG"):
        if request.command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            periods_ms[int(request.param1)] = request.param2 / 1000
            link.mav.command_ack_send(request.command, mavlink.MAV_RESULT_ACCEPTED)
    p += STEP_MS / 1000 * (30 * (airspeed / 20) ** 2 * (pwm - 1500) / 500 - 5 * airspeed / 20 * p)
