// One model's page: its figures and detected changes, and the parts that draw and command it.

import { Actions } from "./actions.js";
import { get, modelPath } from "./api.js";
import { byId, count, element, figure, show, tell } from "./dom.js";
import { History } from "./history.js";
import { Slice } from "./slice.js";
import { Timeline } from "./timeline.js";

const RATE_SECONDS = 3; // the sample rate is a mean over this long
const LISTED_EVENTS = 50;

function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

function stateOf({ fault, frozen }, learning) {
  if (fault) return ["Refusing samples", "bad"];
  if (frozen) return ["Frozen", "warn"];
  return learning ? ["Learning", "good"] : ["Idle", ""];
}

export class ModelView {
  constructor({ name, identity }, spec, hurry) {
    Object.assign(this, { name, identity, spec, path: modelPath(name), counts: [], hurry });
    byId("model").replaceChildren(byId("model-template").content.cloneNode(true));
    byId("model").classList.add("loading");
    show(byId("name"), name);
    this.history = new History(spec.outputs.length);
    this.actions = new Actions(name, hurry);
  }

  /** False if the name now belongs to another model. */
  async refresh() {
    const live = await this.fetchHistory();
    if (!live) return false;
    if (live.status.events !== this.lastEvent || live.flight !== this.flight) await this.fetchEvents(live);
    byId("model").classList.remove("loading");
    this.timeline ??= new Timeline(this.spec, live.derivatives);
    this.slice ??= new Slice(this.path, this.spec, live.derivatives, this.hurry);
    this.showFacts(live);
    this.actions.update(live);
    this.timeline.update(this.history, live, this.marks);
    await this.slice.update(live);
    return true;
  }

  async fetchHistory() {
    for (;;) {
      const live = await get(`${this.path}/live`, this.history.cursor);
      if (live.status.identity !== this.identity) return null;
      this.history.extend(live);
      if (!live.more) return live;
    }
  }

  async fetchEvents({ flight, status, timed, first_sample }) {
    const { events } = await get(`${this.path}/events`);
    Object.assign(this, { flight, lastEvent: status.events });
    const present = (event) => event.sample > first_sample && this.history.length > 0;
    this.marks = events.filter(present).map((event) => ({ ...event, t: timed ? event.t : event.sample }));
    const items = events
      .slice(-LISTED_EVENTS)
      .reverse()
      .map((event) => {
        const when = timed && present(event) ? `${event.t.toFixed(2)} s` : `Sample ${count(event.sample)}`;
        const what = ` ${event.kind} change in ${event.outputs.join(", ")}`;
        return element("li", { className: present(event) ? "" : "earlier" }, element("b", {}, when), what);
      });
    byId("events").replaceChildren(...items);
    show(
      byId("event-count"),
      events.length > items.length ? `the last ${items.length} of ${count(status.events)}` : "",
    );
  }

  showFacts({ status, age, clock: now }) {
    this.counts.push({ now, samples: status.samples });
    while (this.counts.length > 2 && now - this.counts[1].now > RATE_SECONDS) this.counts.shift();
    const rate = (status.samples - this.counts[0].samples) / (now - this.counts[0].now);
    const learning = rate > 0 || (age !== null && age < RATE_SECONDS);
    const [state, tone] = stateOf(status, learning);
    show(byId("state"), state, `badge ${tone}`);
    show(byId("rate"), Number.isFinite(rate) ? `${figure(rate, 2)} Hz` : "–");
    show(byId("age"), duration(age));
    show(byId("samples"), count(status.samples));
    show(byId("version"), count(status.version));
    show(
      byId("backend"),
      status.backend + (status.backend_failures ? ` (GPU failed ${status.backend_failures}×)` : ""),
    );
    tell(byId("fault"), status.fault);
  }

  disconnect() {
    this.counts = [];
    this.actions.disable();
    show(byId("state"), "Unknown", "badge");
    for (const id of ["rate", "age"]) show(byId(id), "–");
  }

  close() {
    this.timeline?.close();
    this.slice?.close();
    byId("model").replaceChildren();
  }
}
