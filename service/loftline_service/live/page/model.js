// One model's page: its figures, and the parts that draw and command it.

import { Actions } from "./actions.js";
import { get, modelPath } from "./api.js";
import { byId, count, duration, figure, show, tell } from "./dom.js";
import { Health } from "./health.js";
import { History } from "./history.js";
import { EventLog } from "./log.js";
import { Slice } from "./slice.js";
import { Timeline } from "./timeline.js";

const RATE_SECONDS = 3; // the sample rate is a mean over this long
const BEHIND_SECONDS = 0.5; // of flight not yet learnt, from which the page warns

function stateOf({ fault, frozen, behind }, learning) {
  if (fault) return ["Refusing samples", "bad"];
  if (behind >= BEHIND_SECONDS) return ["Behind the flight", "warn"];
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
    this.log = new EventLog();
    this.health = new Health(spec);
    this.actions = new Actions(name, hurry);
  }

  /** False if the name now belongs to another model. */
  async refresh() {
    const live = await this.fetchHistory();
    if (!live) return false;
    this.log.update(live, this.history);
    this.health.update(live, this.log.events);
    byId("model").classList.remove("loading");
    this.timeline ??= new Timeline(this.spec, live.derivatives);
    this.slice ??= new Slice(this.path, this.spec, live.derivatives, this.hurry);
    this.showFacts(live);
    this.actions.update(live, this.log.checkpoints);
    this.timeline.update(this.history, live, this.log);
    await this.slice.update(live);
    return true;
  }

  async fetchHistory() {
    for (;;) {
      const live = await get(`${this.path}/live`, this.history.cursor);
      if (live.status.identity !== this.identity) return null;
      this.history.extend(live);
      Object.assign(this.log, live.log);
      if (!live.more && this.history.cursor.flight) return live;
    }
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
    show(byId("behind"), duration(status.behind), status.behind >= BEHIND_SECONDS ? "warn" : "");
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
