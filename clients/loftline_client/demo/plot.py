"""The demonstration's picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from loftline.errors import needs_extra
from loftline_client.demo.comparison import Entry
from loftline_client.demo.flight import Fault

with needs_extra("demo"):
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart. Later lines are drawn over earlier ones.
STYLES = {
    "Fixed model": ("#999999", "-", 1.2),
    "RLS with reset": ("#E69F00", "-", 1.2),
    "Loftline": ("#0072B2", "-", 1.6),
    "True model": ("#000000", ":", 1.2),
}
CLOSE_UP = (-0.5, 2.5)  # s around the fault


def save_plot(entries: dict[str, Entry], fault: Fault, alarms: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(12, 9), layout="constrained")
    layout = [["alpha", "legend"], ["Cl_da", "Cl_da close"], ["Cm_de", "Cm_de close"], ["error", "error close"]]
    panels = figure.subplot_mosaic(layout, width_ratios=[3, 1], height_ratios=[1, 2, 1.4, 2])  # type: ignore[arg-type]
    ours = entries["Loftline"].flight
    panels["alpha"].plot(ours.t, np.degrees(ours.state[:, 0]), color=STYLES["Loftline"][0], linewidth=1)
    for name, (colour, dashes, width) in STYLES.items():
        flight, effectiveness = entries[name]
        error = np.degrees(flight.rates - flight.ideal)[:, 0]
        for key, curve in {"Cl_da": effectiveness[:, 0, 0], "Cm_de": effectiveness[:, 1, 1], "error": error}.items():
            for panel in (panels[key], panels[f"{key} close"]):
                panel.plot(
                    ours.t[: len(curve)], curve[: len(ours.t)], dashes, color=colour, linewidth=width, label=name
                )
    labels = {
        "alpha": ("Angle of attack, deg", (0, 20)),
        "Cl_da": ("Aileron effectiveness Cl_da, 1/rad", (-0.075, 0.075)),
        "Cm_de": ("Elevator effectiveness Cm_de, 1/rad", (-0.7, -0.35)),
        "error": ("Roll-rate tracking error, deg/s (the fixed model runs off the scale)", (-25, 25)),
    }
    legend = panels.pop("legend")
    for key, panel in panels.items():
        title, limits = labels[key.split()[0]]
        close = key.endswith("close")
        panel.set(xlim=np.add(fault.t, CLOSE_UP) if close else (0, ours.t[-1]), ylim=limits)
        panel.set_title("Around the fault" if close else title, loc="left", fontsize=10)
        panel.set_xlabel("Time, s" if key.startswith("error") else "")
        panel.axvline(fault.t, color="#D55E00", linewidth=1, label="Aileron reverses")
        for alarm in alarms:
            panel.axvline(alarm, color="#009E73", linewidth=1, linestyle="--", label="Loftline's event")
        panel.grid(alpha=0.25)
    handles = {line.get_label(): line for line in panels["error"].get_lines()}
    legend.legend(handles=list(handles.values()), loc="center", frameon=False)
    legend.axis("off")
    figure.suptitle("JSBSim's F-16 under INDI, learnt from late, noisy sensors in light turbulence while it flies")
    figure.savefig(path, dpi=110)
