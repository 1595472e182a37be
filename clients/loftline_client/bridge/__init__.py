"""Bridges over UDP: fixed-layout packets for simulators, and in `mavlink` an autopilot's telemetry."""

from loftline_client.bridge.packets import Packets
from loftline_client.bridge.udp import UdpBridge

__all__ = ["Packets", "UdpBridge"]
