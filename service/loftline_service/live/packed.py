"""Arrays go to the live page as bytes, which cost no formatting."""

from typing import Annotated

import msgspec

from loftline.arrays import Floats

Packed = Annotated[bytes, msgspec.Meta(description="Little-endian float64; in JSON, base64")]


def packed(array: Floats) -> bytes:
    return array.astype("<f8", copy=False).tobytes()
