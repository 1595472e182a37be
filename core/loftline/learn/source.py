"""What the learner keeps for one stream: all that depends on which sample came before."""

import zlib
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats, Records
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.columns import most_signatures
from loftline.learn.faults.actuators import FOLLOWING
from loftline.learn.faults.detector import Onsets, clear, new_onsets
from loftline.learn.noise.gate import Gate, new_gate
from loftline.learn.noise.instruments import Lagged, new_lagged
from loftline.learn.noise.scales import WATCH, close_watch, restart_watch
from loftline.learn.noise.whitening import POLES
from loftline.learn.timing.aligner import Past, check_past, new_past
from loftline.learn.timing.slewing import new_trailing
from loftline.learn.vectors import copy
from loftline.saved import MAX_COUNT, require, require_moderate
from loftline.spec import Spec

RESTART = -1  # in place of an epoch

STATUS = np.dtype(
    [
        ("name", "i8"),  # a hash of it
        ("epoch", "i8"),  # the clock's, when its filters last started
        ("samples", "i8"),  # that they have had since
        ("open", "i8"),  # of those, in the open block
        ("moving", "i8"),  # whether the gate admitted any of those
        ("time", "f8"),  # of its last row
    ]
)


class Source(NamedTuple):
    status: Records  # (1)
    gate: Gate
    past: Past
    trailing: Floats  # see `timing.slewing`
    lagged: Lagged
    following: Records  # see `faults.actuators`
    watches: Records  # (outputs)
    withheld: Floats  # (outputs, BURST_SAMPLES, signatures + 1): see `noise.withholding`
    means: Floats  # (POLES, columns): see `noise.whitening`
    block: Floats  # (columns): the sum of the open block's whitened rows
    onsets: Onsets
    judged: Floats  # (inputs): where the last block ended
    smooth: Floats  # (2, inputs + 3 * outputs): the low-pass's stages, of x and of each y, target and residual


def new_source(spec: Spec, places: Records, name: str) -> Source:
    status, inputs, outputs, columns = np.zeros(1, STATUS), len(spec.inputs), len(places), places["width"].sum()
    status["name"], status["epoch"] = zlib.crc32(name.encode(errors="surrogatepass")), RESTART
    return Source(
        status,
        new_gate(inputs),
        new_past(spec),
        new_trailing(spec),
        new_lagged(spec),
        np.zeros(sum(entry.command is not None for entry in spec.inputs), FOLLOWING),
        np.zeros(outputs, WATCH),
        np.zeros((outputs, tuning.BURST_SAMPLES, most_signatures(places) + 1)),
        np.zeros((POLES, columns)),
        np.zeros(columns),
        new_onsets(places),
        np.zeros(inputs),
        np.zeros((2, inputs + 3 * outputs)),
    )


@inline
def take_time(source: Source, t: float) -> float:
    """Returns the seconds since the stream's last row, or 0 for its first."""
    status = source.status[0]
    elapsed, status.time = (t - status.time) * (source.gate.stream[0].rows > 0), t
    return float(elapsed)


@inline
def ask_restart(source: Source) -> None:
    source.status[0].epoch = RESTART


@inline
def restart(source: Source, epoch: int) -> None:
    """Rows before the first count as zero, and so does their noise."""
    status = source.status[0]
    status.epoch, status.samples, status.open, status.moving = epoch, 0, 0, 0
    for column in range(len(source.block)):
        source.block[column] = 0.0
        for k in range(len(source.means)):
            source.means[k, column] = 0.0
    for watch in source.watches:
        restart_watch(watch)
    clear(source.onsets)


@inline
def count_sample(source: Source, moving: bool) -> None:
    status = source.status[0]
    status.samples, status.open, status.moving = status.samples + 1, status.open + 1, status.moving | moving


@inline
def low_pass(source: Source, signal: int, value: float, share: float) -> float:
    """Two lags, each of which covers this share of the way in a sample."""
    stages = source.smooth
    stages[0, signal] = value + (1.0 - share) * (stages[0, signal] - value)
    stages[1, signal] = stages[0, signal] + (1.0 - share) * (stages[1, signal] - stages[0, signal])
    return float(stages[1, signal])


@inline
def take_mean_row(source: Source, output: int, place: Record, out: Floats) -> None:
    """Of one output in the open block."""
    sums, count = source.block[place.vector :], max(source.watches[output].kept, 1.0)
    for column in range(place.width):
        out[column], sums[column] = sums[column] / count, 0.0


@inline
def close_block(source: Source, x: Floats) -> None:
    """It has ended at x."""
    source.status[0].open = source.status[0].moving = 0
    copy(x, source.judged)
    for watch in source.watches:
        close_watch(watch)


def check_source(source: Source) -> None:
    status, watches = source.status[0], source.watches
    require(0 <= status["open"] <= status["samples"] < MAX_COUNT and status["moving"] in (0, 1), "stream")
    require(source.onsets.onsets["start"].max() <= status["samples"], "stream")
    require(watches["withheld"].min() >= 0 and watches["kept"].min() >= 0, "stream")
    require_moderate((*source.gate, *source.lagged, source.trailing, source.means, source.block), "stream")
    check_past(source.past)
