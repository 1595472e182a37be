// The choice of a slice: a quantity, one or two inputs for its axes, and a slider for each of the others.

import { Refusal, get, unpack } from "./api.js";
import { Curve } from "./curve.js";
import { byId, figure, show } from "./dom.js";
import { Grid, MarginalCoverage, WORDS } from "./flown.js";
import { Heatmap } from "./heatmap.js";
import { rangeOf, shareIn } from "./ranges.js";
import { Slider } from "./slider.js";

const SLICE_MS = 1000; // between fetches, unless the user has changed the choice
const MARGINAL_MS = 5000; // the coverage of the two axes alone costs the service more, and changes slowly
const MARGINAL_STEPS = 64; // along each axis

const options = (entries, text = (name) => name) => entries.map(({ name }, k) => new Option(text(name), k));

export class Slice {
  constructor(path, spec, derivatives, hurry) {
    Object.assign(this, { path, spec, at: spec.inputs.map((input) => input.neutral), fetchedAt: -Infinity });
    byId("quantity").append(...options(spec.outputs));
    byId("derivative").append(new Option("value", ""), ...options(spec.inputs, (name) => `∂/∂${name}`));
    for (const id of ["first", "second"]) byId(id).append(...options(spec.inputs));
    byId("second").append(new Option("none", ""));
    byId("second").selectedIndex = 1;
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
    for (const id of ["quantity", "derivative", "follow", "zoom"]) byId(id).addEventListener("change", this.changed);
    ["first", "second"].forEach((id, k, ids) =>
      byId(id).addEventListener("change", () => {
        // The same input on both swaps them, unless that would leave the first with none.
        const other = byId(ids[1 - k]);
        if (byId(id).value === other.value) other.value = this.axes[k] ?? (this.axes[0] + 1) % spec.inputs.length;
        this.layOut();
        this.changed();
      }),
    );
    this.layOut();
  }

  layOut() {
    const { inputs } = this.spec;
    this.close();
    this.axes = ["first", "second"]
      .map((id) => byId(id).value)
      .filter(Boolean)
      .map(Number);
    this.grid = this.asked = this.marginal = null;
    const Picture = this.axes.length > 1 ? Heatmap : Curve;
    this.picture = new Picture(
      this.axes.map((input) => inputs[input]),
      (shares) => this.showValue(shares),
    );
    this.sliders = [...inputs.keys()]
      .filter((input) => !this.axes.includes(input))
      .map((input) => {
        const slider = new Slider(inputs[input], (value) => {
          byId("follow").checked = false;
          slider.set((this.at[input] = value));
          this.fetchedAt = -Infinity; // not hurried: a drag would send a request for every pixel
        });
        return { input, slider };
      });
    byId("sliders").replaceChildren(...this.sliders.map(({ slider }) => slider.row));
    byId("follow").parentElement.hidden = byId("elsewhere").hidden = !this.sliders.length;
    byId("scale").hidden = this.axes.length < 2;
    this.showSliders();
  }

  showSliders() {
    for (const { input, slider } of this.sliders) slider.set(this.at[input]);
  }

  async update({ position, status }) {
    if (performance.now() - this.fetchedAt >= SLICE_MS) {
      if (position && byId("follow").checked) this.at = [...position];
      this.showSliders();
      try {
        await this.fetch(status.version);
      } catch (error) {
        if (!(error instanceof Refusal && error.status === 422)) throw error;
        this.layOut();
        show(byId("slice-note"), error.message);
      }
    }
    const shares = position && this.grid?.window.map((range, axis) => shareIn(range, position[this.axes[axis]]));
    if (String(shares) === String(this.picture.position)) return;
    this.picture.position = shares;
    this.picture.plot.redraw(false);
  }

  async fetch(version) {
    const { picture } = this;
    const [query, zoom] = [this.query(), byId("zoom").checked];
    const asked = JSON.stringify([query, zoom, version]);
    const renew = this.marginal?.version !== version && !(performance.now() < this.marginal?.until);
    if (asked === this.asked && !renew) return;
    this.fetchedAt = performance.now();
    const marginal = renew ? await this.fetchMarginal(query, version) : this.marginal;
    const window = zoom ? marginal.window() : marginal.ranges;
    const { values, coverage, resolution } = await get(`${this.path}/slice`, { ...query, window: window.flat() });
    if (picture !== this.picture) return; // the axes were changed meanwhile
    const elsewhere = this.sliders.length ? marginal : null;
    const grid = new Grid(unpack(values), unpack(coverage), resolution, window, elsewhere);
    Object.assign(this, { asked, marginal, grid });
    picture.setGrid(grid);
    this.showValue(this.pointer);
  }

  async fetchMarginal(query, version) {
    const ranges = this.axes.map((input) => rangeOf(this.spec.inputs[input]));
    const other = query.second ?? this.spec.inputs.find(({ name }) => name !== query.first)?.name;
    let marginal;
    if (other) {
      const pair = { first: other, second: query.first, resolution: MARGINAL_STEPS };
      const { coverage } = await get(`${this.path}/coverage`, pair);
      const mostAt = (_, step) => Math.max(...coverage.map((row) => row[step]));
      const overAxes = query.second ? coverage.flat() : coverage[0].map(mostAt);
      marginal = new MarginalCoverage(overAxes, MARGINAL_STEPS, ranges);
    } else {
      const { coverage, resolution } = await get(`${this.path}/slice`, query);
      marginal = new MarginalCoverage(unpack(coverage), resolution, ranges);
    }
    return Object.assign(marginal, { version, until: performance.now() + MARGINAL_MS });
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
    if (!shares) return show(byId("slice-note"), "Point at the slice, or tap it, to read its values.");
    const { grid } = this;
    const where = grid
      .pointAt(shares)
      .map((value, axis) => `${this.spec.inputs[this.axes[axis]].name} ${figure(value)}`);
    show(byId("slice-note"), `${figure(grid.valueAt(shares))} at ${where.join(", ")} (${WORDS[grid.stateAt(shares)]})`);
  }

  close() {
    this.picture?.plot.destroy();
  }
}
