"""The aircraft that can be flown, and how each is loaded from JSBSim's own files."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from loftline.errors import needs_extra
from loftline.spec import Spec, read_spec

with needs_extra("demo"):
    import jsbsim

STEP = 0.01  # s, unless an airframe has its own
ALPHA_DEG = 4.0  # which about holds the weight as a flight starts
ADAMS_BASHFORTH_2 = 3  # JSBSim's number for that integrator

METRES_A_FOOT = 0.3048
NEWTONS_A_POUND = 4.4482216152605

FLIGHT_STATE = ("alpha", "beta", "mach", "phat", "qhat", "rhat", "da", "de", "dr")  # the first inputs of each spec
SURFACES = slice(6, 9)

Simulation = Any  # a jsbsim.FGFDMExec


def reference_lengths(simulation: Simulation) -> list[float]:
    """Span, chord and span, in feet: those of roll, pitch and yaw."""
    return [simulation[f"metrics/{name}-ft"] for name in ("bw", "cbarw", "bw")]


@dataclass(frozen=True)
class Airframe:
    name: str  # of JSBSim's aircraft, and of the spec file beside this module
    surfaces: tuple[str, str, str]  # the properties that its aerodynamics reads for aileron, elevator and rudder
    highest_alpha: float  # rad, that manoeuvres reach
    retracted: tuple[str, ...] = ()  # properties that only its removed flight control system defined
    step: float = STEP
    altitude: float = 4500.0  # m, where every flight starts
    speed: float = 160.0  # m/s, likewise
    speeds: tuple[float, float] = (105, 230)  # between which Mach stays inside the spec's range
    lift: tuple[float, float] = (0.066, 0.0)  # g for each radian and lbf/ft² of dynamic pressure, and alpha at 0 g
    highest_load: float = 5.0  # g
    full_throttle: float = 2.0  # above 1, the afterburner is lit

    @property
    def spec_path(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.toml")

    @cached_property
    def spec(self) -> Spec:
        return read_spec(self.spec_path)

    @cached_property
    def instrumented_spec(self) -> Spec:
        """`spec`, with `shake_da`, `shake_de` and `shake_dr` as its last inputs, for the excitation."""
        mapping = self.spec.to_mapping()
        for name in FLIGHT_STATE[SURFACES]:
            mapping["inputs"].append({"name": f"shake_{name}", "range": [-0.08, 0.08], "instrument": True})
        return read_spec(mapping)

    def load(self) -> Simulation:
        """The bare airframe in level flight, with its gear up and its mass fixed."""
        jsbsim.FGJSBBase().debug_lvl = 0
        root = Path(jsbsim.get_default_root_dir())
        simulation = jsbsim.FGFDMExec(str(root))
        with tempfile.TemporaryDirectory() as folder:
            self._bare(root / "aircraft" / self.name / f"{self.name}.xml").write(Path(folder, f"{self.name}.xml"))
            simulation.set_aircraft_path(folder)
            simulation.load_model(self.name, False)
        simulation.set_dt(self.step)
        # With the default, Euler's method, the gyros would answer the surfaces half a step late.
        simulation["simulation/integrator/rate/rotational"] = ADAMS_BASHFORTH_2
        simulation["gear/gear-pos-norm"] = 0
        simulation["propulsion/fuel_freeze"] = 1
        simulation["ic/h-sl-ft"] = self.altitude / METRES_A_FOOT
        simulation["ic/vt-fps"] = self.speed / METRES_A_FOOT
        simulation["ic/alpha-deg"] = ALPHA_DEG
        simulation.run_ic()
        return simulation

    def _bare(self, path: Path) -> "ElementTree.ElementTree[ElementTree.Element[str]]":
        tree = ElementTree.parse(path)
        aircraft = tree.getroot()
        # The first two would overwrite the surfaces at each step, and the last two open sockets.
        aircraft[:] = [part for part in aircraft if part.tag not in ("flight_control", "system", "input", "output")]
        declarations = ElementTree.SubElement(aircraft, "flight_control", name="bare")
        for name in self.retracted:
            ElementTree.SubElement(declarations, "property", value="0").text = name
        # Lumping the alpha-dot derivatives with pitch damping makes the true moments a function of the inputs alone.
        for factor in aircraft.iter("property"):
            if factor.text == "aero/alphadot-rad_sec":
                factor.text = "velocities/q-aero-rad_sec"
        return tree


_TAIL = ("fcs/elevator-pos-rad", "fcs/rudder-pos-rad")
F16 = Airframe(
    "f16",
    ("fcs/aileron-pos-rad", *_TAIL),
    highest_alpha=0.52,
    retracted=("fcs/aileron-pos-rad", "fcs/lef-pos-rad", "fcs/flaperon-mix-rad"),
)
F15 = Airframe("f15", ("fcs/left-aileron-pos-rad", *_TAIL), highest_alpha=0.12)
C182 = Airframe(
    "c182",
    ("fcs/left-aileron-pos-rad", *_TAIL),
    highest_alpha=0.16,
    step=0.02,
    altitude=1500.0,
    speed=50.0,
    speeds=(42, 62),
    lift=(0.42, -0.045),
    highest_load=2.0,
    full_throttle=1.0,
)
AIRFRAMES = {airframe.name: airframe for airframe in (F16, F15, C182)}
