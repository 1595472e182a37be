"""What PX4's topics mean, whether they come in a ULog, as CSV files or in a ROS 2 bag."""

TOPIC_FAMILIES = ("actuator", "airspeed", "battery", "estimator", "manual", "sensor", "vehicle")  # first words

# No format stores units. These are fixed by PX4's message definitions.
_UNITS = {
    "airspeed.true_airspeed_m_s": "m/s",
    "airspeed_validated.true_airspeed_m_s": "m/s",
    "sensor_combined.gyro_rad": "rad/s",
    "sensor_combined.accelerometer_m_s2": "m/s^2",
    "vehicle_acceleration.xyz": "m/s^2",
    "vehicle_angular_velocity.xyz": "rad/s",
    "vehicle_angular_velocity.xyz_derivative": "rad/s^2",
    "vehicle_angular_acceleration.xyz": "rad/s^2",
}


def px4_unit(topic: str, field: str) -> str | None:
    return "us" if field.startswith("timestamp") else _UNITS.get(f"{topic}.{field.partition('[')[0]}")


def is_padding(field: str) -> bool:
    return any(part.startswith("_padding") for part in field.split("."))
