"""A model fed from an autopilot's MAVLink telemetry. See docs/mavlink.md."""

from loftline_client.bridge.mavlink.relay import MavlinkBridge

__all__ = ["MavlinkBridge"]
