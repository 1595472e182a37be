"""A model behind fixed-layout UDP packets, for simulators that speak neither HTTP nor websockets."""

from loftline_client.bridge.packets import Packets
from loftline_client.bridge.udp import UdpBridge

__all__ = ["Packets", "UdpBridge"]
