"""The latest wild samples' signatures and innovations, newest first.

If they come to be believed, they are a change's first samples, and often all that tells a gain from a bias.
"""

from loftline.arrays import Floats
from loftline.basis.row import Record
from loftline.jit import inline
from loftline.learn import tuning
from loftline.learn.noise.scales import LEFT_OUT, ORDINARY


@inline
def note(withheld: Floats, watch: Record, place: Record, row: Floats, innovation: float, verdict: int) -> None:
    if verdict == ORDINARY:
        watch.withheld = max(watch.withheld - 1.0, 0.0)
    elif verdict == LEFT_OUT:
        watch.withheld = min(watch.withheld + 1.0, len(withheld))
        for older in range(len(withheld) - 1, 0, -1):
            for k in range(withheld.shape[1]):
                withheld[older, k] = withheld[older - 1, k]
        for k in range(place.rates - place.offsets):
            withheld[0, k] = row[place.offsets + k]
        withheld[0, withheld.shape[1] - 1] = innovation


def take(withheld: Floats, watch: Record) -> Floats:
    count, watch["withheld"] = int(watch["withheld"]), 0.0
    return withheld[:count]


@inline
def follows_a_control(withheld: Floats, watch: Record, place: Record) -> bool:
    """Whether they change sides as one control's effect does. A quick control's fault would pass for louder noise."""
    if watch.withheld < tuning.FOLLOWING_SAMPLES or watch.votes >= watch.withheld:
        return False
    for k in range(place.gains - place.offsets, place.rates - place.offsets):
        product = effects = innovations = 0.0
        for sample in withheld[: int(min(watch.withheld, len(withheld)))]:
            effect, innovation = sample[k], sample[len(sample) - 1]
            product, effects = product + effect * innovation, effects + effect * effect
            innovations += innovation * innovation
        if product * product > tuning.FOLLOWING_SHARE * effects * innovations:
            return True
    return False
