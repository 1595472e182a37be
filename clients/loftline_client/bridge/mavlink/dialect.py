"""The messages of every MAVLink dialect. It reads versions 1 and 2 of the protocol."""

from loftline.errors import needs_extra

with needs_extra("mavlink"):
    from pymavlink.dialects.v20 import all as mavlink

__all__ = ["mavlink"]
