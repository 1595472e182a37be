// The choice of a slice: a quantity, two inputs for its axes, and a slider for each of the others.

import { Refusal, get, unpack } from "./api.js";
import { byId, element, figure, show, withUnit } from "./dom.js";
import { Heatmap, POOR } from "./heatmap.js";

const SLICE_MS = 1000; // between fetches, unless the user has changed the choice
const SHADOW_MS = 5000; // the coverage of the two axes alone costs the service more, and changes slowly

const options = (entries, text = (name) => name) => entries.map(({ name }, k) => new Option(text(name), k));
const shareOf = ({ knots }, value) => (value - knots[0]) / (knots.at(-1) - knots[0]);
const valueAt = ({ knots }, share) => knots[0] + share * (knots.at(-1) - knots[0]);

export class Slice {
  constructor(path, spec, derivatives, hurry) {
    Object.assign(this, { path, spec, at: spec.inputs.map((input) => input.neutral), fetchedAt: -Infinity });
    byId("quantity").append(...options(spec.outputs));
    byId("derivative").append(new Option("value", ""), ...options(spec.inputs, (name) => `∂/∂${name}`));
    for (const id of ["first", "second"]) byId(id).append(...options(spec.inputs));
    byId("second").selectedIndex = spec.inputs.length > 1 ? 1 : -1;
    byId("second").parentElement.hidden = spec.inputs.length < 2;
    const control = derivatives.find(([, input]) => spec.inputs[input].control);
    if (control && spec.inputs.length > 2) {
      // A control is excited over much of its range, so as an axis it shows a wide flown region.
      [byId("quantity").value, byId("derivative").value] = control;
      if (control[1] > 0) byId("second").value = control[1];
    }

    this.changed = () => {
      this.fetchedAt = -Infinity;
      hurry();
    };
    for (const id of ["quantity", "derivative", "follow"]) byId(id).addEventListener("change", this.changed);
    ["first", "second"].forEach((id, k, ids) =>
      byId(id).addEventListener("change", () => {
        if (byId(id).value === byId(ids[1 - k]).value) byId(ids[1 - k]).value = this.axes[k]; // swap them
        this.layOut();
        this.changed();
      }),
    );
    this.layOut();
  }

  layOut() {
    const { inputs } = this.spec;
    this.close();
    this.axes = [byId("first").selectedIndex, byId("second").selectedIndex].filter((input) => input >= 0);
    this.grid = this.asked = this.shadow = null;
    this.map = new Heatmap(inputs[this.axes[0]], inputs[this.axes[1]], (shares) => this.showValue(shares));
    this.sliders = [...inputs.keys()]
      .filter((input) => !this.axes.includes(input))
      .map((input) => {
        const slider = element("input", { type: "range", min: 0, max: 1, step: 0.005, ariaLabel: inputs[input].name });
        slider.addEventListener("input", () => {
          byId("follow").checked = false;
          this.at[input] = valueAt(inputs[input], slider.valueAsNumber);
          this.showSliders();
          this.fetchedAt = -Infinity; // not hurried: a drag would send a request for every pixel
        });
        return { input, slider, output: element("output") };
      });
    const row = ({ input, slider, output }) =>
      element("label", {}, element("span", {}, inputs[input].name), slider, output);
    byId("sliders").replaceChildren(...this.sliders.map(row));
    byId("follow").parentElement.hidden = byId("elsewhere").hidden = !this.sliders.length;
    this.showSliders();
  }

  showSliders() {
    for (const { input, slider, output } of this.sliders) {
      slider.value = shareOf(this.spec.inputs[input], this.at[input]);
      show(output, (slider.ariaValueText = withUnit(figure(this.at[input]), this.spec.inputs[input].unit)));
    }
  }

  async update({ position, status }) {
    const [across, up = 0.5] = position
      ? this.axes.map((input) => shareOf(this.spec.inputs[input], position[input]))
      : [];
    this.map.setPosition(position && [across, up]);
    if (performance.now() - this.fetchedAt < SLICE_MS) return;
    if (position && byId("follow").checked) this.at = [...position];
    this.showSliders();
    const query = this.query();
    const asked = JSON.stringify([query, status.version]);
    const renew =
      this.sliders.length && this.shadow?.version !== status.version && !(performance.now() < this.shadow?.until);
    if (asked === this.asked && !renew) return;
    this.fetchedAt = performance.now();
    const map = this.map;
    try {
      const { values, coverage, resolution } = await get(`${this.path}/slice`, query);
      const shadow = renew ? await this.fetchShadow(query, resolution, status.version) : this.shadow;
      if (map !== this.map) return; // the axes were changed meanwhile
      const here = unpack(coverage);
      const anywhere = here.map((share, place) => Math.max(share, shadow?.coverage[place] ?? 0));
      Object.assign(this, { asked, shadow, grid: { values: unpack(values), here, anywhere, resolution } });
      map.setValues(this.grid);
      this.showValue(this.pointer);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 422)) throw error;
      this.layOut();
      show(byId("slice-note"), error.message);
    }
  }

  /** Where the two axes have been flown, whatever the other inputs were, in the slice's own order. */
  async fetchShadow({ first, second }, resolution, version) {
    const { coverage } = await get(`${this.path}/coverage`, { first: second, second: first, resolution });
    return { coverage: coverage.flat(), version, until: performance.now() + SHADOW_MS };
  }

  query() {
    const [first, second] = this.axes.map((input) => this.spec.inputs[input].name);
    const derivative = this.spec.inputs[byId("derivative").value]?.name;
    const output = this.spec.outputs[byId("quantity").value].name;
    return { output, ...(derivative && { derivative }), first, ...(second && { second }), at: this.at.join(",") };
  }

  showValue(shares) {
    this.pointer = shares;
    if (!this.grid) return;
    const { values, here, anywhere, resolution } = this.grid;
    if (!shares)
      return show(byId("slice-note"), anywhere.some((share) => share >= POOR) ? "" : "Nothing has been flown yet.");
    const steps = this.axes.map((_, k) => Math.round(shares[k] * (resolution - 1)));
    const place = steps[0] + resolution * (steps[1] ?? 0);
    const where = this.axes.map(
      (k, axis) =>
        `${this.spec.inputs[k].name} ${figure(valueAt(this.spec.inputs[k], steps[axis] / (resolution - 1)))}`,
    );
    show(
      byId("slice-note"),
      `${figure(values[place])} at ${where.join(", ")}${here[place] < POOR ? " (not flown)" : ""}`,
    );
  }

  close() {
    this.map?.plot.destroy();
  }
}
