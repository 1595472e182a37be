"""What a channel is, from how PX4, ArduPilot, MAVLink, ROS, Betaflight, JSBSim and people name things.

Each list of patterns is in order of preference, and only the first that finds a channel is used.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from loftline.logs.channels import Channel

_ANY = r"(?:\w+_)?"  # a topic, or a prefix of the logger's
_UNIT = r"(?:_(?:deg|rad|dps|norm|pct|us|pwm|kts|fps|m|ft)\w*)?"
_SURFACE = r"(?:elevator|elevon|aileron|rudder|ruddervator|flaperon|flap|stabili[sz]er|stabilator|canard|spoiler)s?"
_SHORT_SURFACE = r"(?:elev|ail|rud|rudd|d[earhf]|delta_?\w+)"

POSITIONS = rf"{_ANY}{_SURFACE}_pos(?:ition)?{_UNIT}"  # measured, so with no lag
CONTROLS = (
    rf"{_ANY}actuator_(motors|servos)(_0)?_control_\d+",
    rf"{_ANY}actuator_outputs(_0)?_output_\d+",
    rf"{_ANY}actuator_outputs_\d_output_\d+",
    r"rcou_ch?\d+",
    r"servo_output_raw_servo\d+_raw",
    rf"{_ANY}rc_out_channels_\d+",
    POSITIONS,
    rf"{_ANY}((m|u|mot|motors?|servos?|pwm)(_data)?_?\d+|u|{_SHORT_SURFACE}{_UNIT}|({_SURFACE}|throttle)\w*)",
    rf"{_ANY}(actuator_controls_0_control|vehicle_torque_setpoint(_0)?_xyz)_[012]",
    r"ctun_th(r_?out|o)",
    rf"{_ANY}(rc_?(channels?|command|in)?|rcin|ch|chan)_?c?\d+(_raw)?",
)
COEFFICIENTS = (_ANY + r"c_?[lmnxyzd]",)
NAMED_OUTPUTS = (r"(y|out|output)_?\d*",)
ACCELERATIONS = (rf"{_ANY}ang(ular)?_acc\w*_[xyz]|{_ANY}[pqr]_?dot{_UNIT}",)
GYROS = (
    rf"{_ANY}vehicle_angular_velocity(_0)?_xyz_\d",
    rf"{_ANY}sensor_combined_gyro_rad_\d",
    r"imu(_0)?_gyr[xyz]",
    r"highres_imu_[xyz]gyro",
    r"attitude_(roll|pitch|yaw)speed",
    r"(scaled|raw)_imu_[xyz]gyro",
    rf"{_ANY}(gyro?|gyroadc|ang_vel|angular_velocity|omega)_?[xyz012]{_UNIT}",
    rf"{_ANY}(roll|pitch|yaw)_?(rate|speed){_UNIT}",
    rf"({_ANY}velocities_)?[pqr]{_UNIT}",
)
ALPHA = (rf"{_ANY}(alpha|aoa|angle_of_attack){_UNIT}",)
BETA = (rf"{_ANY}(beta|ssa|sideslip){_UNIT}",)
AIRSPEED = (rf"{_ANY}true_airspeed_m_s", rf"{_ANY}(airspeed|tas|ias|vt|v_total){_UNIT}")
BODY_VELOCITIES = [(rf"{_ANY}(vel(ocity)?_?body_?{axis}|{axis}_?body|velocities_{axis}){_UNIT}",) for axis in "uvw"]
OTHER_STATES = (rf"{_ANY}(mach|[pqr]hat)",)
WING_CONTROLS = (rf"{_ANY}({_SURFACE}\w*|{_SHORT_SURFACE}{_UNIT}|actuator_servos\w+)",)
COUNTERS = (_ANY + r"(index|id|row|sample|seq|unnamed.*|loopiteration)",)
_ACCELEROMETERS = rf"{_ANY}(acc(el)?(erometer_m_s2|smooth|_b)?_?[xyz012]|[xyz]acc|linear_acceleration_[xyz]){_UNIT}"
_AXES = (
    r"roll|(?<![a-z])(x|0|p)(?![a-z])|^p_?dot|_p_?dot|gyro?x|xgyro",
    r"pitch|(?<![a-z])(y|1|q)(?![a-z])|^q_?dot|_q_?dot|gyro?y|ygyro",
    r"yaw|(?<![a-z])(z|2|r)(?![a-z])|^r_?dot|_r_?dot|gyro?z|zgyro",
)


def plain(name: str) -> str:
    """Only ASCII letters, digits and single underscores."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[\W_]+", "_", letters).strip("_")


def first_match(channels: Iterable[Channel], patterns: Sequence[str]) -> list[Channel]:
    names = {channel: [plain(name).lower() for name in (channel.name, *channel.aliases)] for channel in channels}
    for pattern in patterns:
        for known_by in (slice(1), slice(1, None)):
            if found := [c for c, own in names.items() if any(re.fullmatch(pattern, name) for name in own[known_by])]:
                return found
    return []


def is_inertial(channel: Channel) -> bool:
    """Whether it is a gyro or an accelerometer, which reads the end of its range for anything beyond."""
    return bool(first_match([channel], (*GYROS, _ACCELEROMETERS)))


def body_axis(channel: Channel) -> int | None:
    """Of a rate or an angular acceleration: 0 for roll, 1 for pitch and 2 for yaw."""
    name = re.sub(rf"{_UNIT}$", "", plain(channel.field).lower().replace("gyro_rad_", "gyro_"))
    return next((axis for axis, pattern in enumerate(_AXES) if re.search(pattern, name)), None)
