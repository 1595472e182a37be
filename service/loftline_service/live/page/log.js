// What has happened to a model: the changes that it detected and the commands that it was given, newest first.

import { byId, count, dateOf, element, show, showList } from "./dom.js";

const LISTED = 50;
const ACTUATORS = {
  jammed: "has jammed",
  slowed: "has slowed",
  floating: "is floating",
  stopped: "has stopped",
  recovered: "follows its command again",
};
const CHANGES = {
  sudden: "sudden change",
  gradual: "gradual change",
  contradiction: "the flight contradicts the model",
};
const COMMANDS = {
  freeze: "Frozen",
  resume: "Resumed",
  reset: "Reset",
  checkpoint: "Kept as",
  rollback: "Rolled back to",
  forget_checkpoint: "Forgot",
};

export const isOfActuator = ({ kind }) => Object.hasOwn(ACTUATORS, kind);

function eventText(event) {
  const { kind, control, gain, outputs } = event;
  if (isOfActuator(event)) return [`${control} ${ACTUATORS[kind]}`, ""];
  const what = `${CHANGES[kind] ?? kind} in ${outputs.join(", ")}`;
  if (control === null) return [what[0].toUpperCase() + what.slice(1), ", with no one control to blame"];
  if (gain === null) return [control, `: ${what}`];
  const percent = Math.round(100 * gain);
  return [`${control} ${percent < 0 ? "reversed, " : ""}at ${Math.abs(percent)}% of its effect`, `: ${what}`];
}

const commandText = ({ kind, checkpoint, unix_time }) => [
  `${COMMANDS[kind] ?? kind} ${checkpoint}`.trim(),
  unix_time ? `, ${dateOf(unix_time)}` : "",
];

export class EventLog {
  // The service's `log` replaces these.
  events = [];
  commands = [];
  checkpoints = [];
  gaps = [];

  /** Lists the entries, and sets `marks` to those that have a place on the time axis. */
  update({ timed, first_sample }, history) {
    const entries = [
      ...this.events.map((event) => ({
        ...event,
        t: timed ? event.t : event.sample,
        text: eventText(event),
        tone: event.kind === "recovered" ? "recovered" : "change",
      })),
      ...this.commands.map((command) => ({ ...command, text: commandText(command), tone: "command" })),
    ].sort((a, b) => a.sample - b.sample);
    const present = ({ sample, t }) => t !== null && sample > first_sample && history.length > 0;
    this.marks = entries.filter(present).map(({ t, outputs }) => ({ t: t - history.origin, outputs }));
    const row = (entry) => [
      timed && present(entry) ? `${(entry.t - history.origin).toFixed(2)} s` : `Sample ${count(entry.sample)}`,
      ...entry.text,
      present(entry) ? entry.tone : "earlier",
    ];
    showList(byId("events"), entries.slice(-LISTED).reverse().map(row), ([when, lead, rest, className]) =>
      element("li", { className }, `${when} `, element("b", {}, lead), rest),
    );
    show(byId("event-count"), entries.length > LISTED ? `the last ${LISTED}` : "");
  }
}
