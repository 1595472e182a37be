"""The route that feeds a model."""

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from loftline import wire
from loftline.arrays import Floats
from loftline.errors import InputError
from loftline_service.bodies import body_codec, by_size, read_body, respond
from loftline_service.routes.lookups import hosted_of, options
from loftline_service.routes.table import MODEL, Route, Rows


class SamplesQuery(msgspec.Struct):
    wait: bool = False


class Samples(msgspec.Struct, forbid_unknown_fields=True):
    """Rows in the spec's column order, or one bare row. A y that was not measured is null.

    `seq` numbers the first row, and makes a retry safe.
    """

    x: Rows
    y: list[list[float | None] | float | None] | wire.Array
    t: list[float] | float | wire.Array | None = None
    stream: wire.StreamName = ""
    seq: wire.Seq | None = None


class _RawSamples(Samples):
    x: msgspec.Raw  # type: ignore[assignment]
    y: msgspec.Raw  # type: ignore[assignment]
    t: msgspec.Raw = msgspec.Raw()  # type: ignore[assignment]


async def add_samples(request: Request) -> Response:
    """Store rows and queue them for learning. With `wait`, reply once they are in a published version."""
    hosted, codec, wait = hosted_of(request), body_codec(request), options(request, SamplesQuery).wait
    body = await read_body(request)

    def check() -> tuple[Floats, Floats, Floats | None, str, int | None]:
        samples = codec.decode(body, _RawSamples)
        x = codec.rows(samples.x, "x", hosted.spec.input_names)[0]
        y = codec.rows(samples.y, "y", hosted.spec.output_names, gaps=True)[0]
        t = codec.rows(samples.t, "t", ("t",))[0].ravel() if codec.is_given(samples.t) else None
        if samples.seq and samples.seq + len(x) > wire.MAX_SEQ:
            raise InputError(f"seq is {samples.seq}; the last row's number must be below {wire.MAX_SEQ}")
        x, y, checked_t = hosted.learner.model.check(x, y, t)
        return x, y, None if t is None else checked_t, samples.stream, samples.seq

    checked = await by_size(body, check)
    new = await hosted.post(*checked, wait)
    behind, version = hosted.behind(), hosted.learner.model.version.number
    return respond(request, wire.Receipt(new, len(checked[0]) - new, hosted.samples, version, behind))


EXAMPLE = {"x": [[0.1, 0], [0.1, 0.2]], "y": [[0], [-0.1]]}
ROUTES = [Route("POST", MODEL + "/samples", add_samples, wire.Receipt, Samples, SamplesQuery, example=EXAMPLE)]
