// A slider for one input, which a finger that scrolls the page across it leaves as it was.

import { element, figure, show, withUnit } from "./dom.js";
import { between, rangeOf, shareIn } from "./ranges.js";

export class Slider {
  /** `moved(value)` is told of the user's choice. */
  constructor(input, moved) {
    const { name, unit } = input;
    Object.assign(this, { unit, range: rangeOf(input), output: element("output", { ariaLive: "off" }) });
    const track = (this.track = element("input", { type: "range", min: 0, max: 1, step: 0.005, ariaLabel: name }));
    this.row = element("label", {}, element("span", {}, name), track, this.output);
    const chosen = () => between(this.range, track.valueAsNumber);
    // A touch moves the thumb before the browser knows that it is a scroll, so it counts only once the finger lifts.
    track.addEventListener("pointerdown", ({ pointerType }) => (this.touched = pointerType === "touch"));
    track.addEventListener("pointercancel", () => (this.scrolled = true));
    track.addEventListener("input", () => {
      if (!this.touched) return moved(chosen());
      this.showNumber(chosen());
      this.pending = chosen();
    });
    for (const type of ["touchend", "touchcancel"])
      track.addEventListener(type, () => {
        const { scrolled, pending } = this;
        Object.assign(this, { touched: false, scrolled: false, pending: undefined });
        if (scrolled || pending === undefined) this.set(this.value);
        else moved(pending);
      });
  }

  set(value) {
    this.value = value;
    if (this.touched) return;
    this.track.value = shareIn(this.range, value);
    this.showNumber(value);
  }

  showNumber(value) {
    show(this.output, (this.track.ariaValueText = withUnit(figure(value), this.unit)));
  }
}
