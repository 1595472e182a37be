"""Roll-rate control by dynamic inversion of a model learnt in flight. The aileron reverses at 10 s."""

import math
import random
import sys

import loftline_client

URL = sys.argv[1] if sys.argv[1:] else "ws://127.0.0.1:8750"
SPEC = {
    "inputs": {"p": {"range": [-2, 2]}, "aileron": {"range": [-0.5, 0.5], "control": True}},
    "outputs": {"p_dot": "s(p) + aileron"},
}
STEP, BANDWIDTH, noise = 0.01, 5.0, random.Random(0)
p, aileron, effectiveness = 0.0, 0.0, 5.0  # a first guess; the true value is 12

with loftline_client.connect(URL, "example-roll", spec=SPEC) as link:
    for row in range(2000):
        t, wanted = row * STEP, 0.5 * math.sin(row * STEP)
        p_dot = -2 * p - p**3 + (12 if t < 10 else -12) * aileron  # the aircraft: put your simulator here
        measured = p_dot + noise.gauss(0, 0.02)
        model = link.step([p, aileron], [measured], t)
        if abs(model.jacobian[0, 1]) > 1 + 2 * model.jacobian_std[0, 1]:  # never invert a guess, or next to nothing
            effectiveness = model.jacobian[0, 1]
        p += STEP * p_dot
        aileron += 0.3 * (BANDWIDTH * (wanted - p) - measured) / effectiveness  # INDI, through a lagging actuator
        aileron = min(max(aileron + noise.gauss(0, 0.01), -0.5), 0.5)  # without excitation, nothing is identified
        link.keep_within(1)  # only because this loop outruns real time
        if row % 200 == 199:
            print(f"{t:4.0f} s   effectiveness {effectiveness:+6.2f}   rate error {p - wanted:+.3f}")
