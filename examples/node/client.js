// Streams samples of y = a² + 2u to a model, and prints what it learnt. The messages are in docs/protocol.md.
// It does not reconnect: "Losing nothing" on that page says how.

import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { decode, encode } from "@msgpack/msgpack";
import WebSocket from "ws";

const model = `${process.argv[2] ?? "http://127.0.0.1:8750"}/v1/models/example-parabola`;
const headers = process.env.LOFTLINE_TOKEN ? { Authorization: `Bearer ${process.env.LOFTLINE_TOKEN}` } : {};

function pack(...numbers) {
  const bytes = Buffer.alloc(8 * numbers.length);
  numbers.forEach((number, k) => bytes.writeDoubleLE(number, 8 * k));
  return bytes;
}
const unpack = (bytes) => Array.from({ length: bytes.length / 8 }, (_, k) => Buffer.from(bytes).readDoubleLE(8 * k));

const spec = {
  inputs: { a: { range: [-1, 1] }, u: { range: [-1, 1], control: true } },
  outputs: { y: "s(a) + u" },
};
const created = await fetch(model, { method: "PUT", headers, body: JSON.stringify(spec) });
if (!created.ok) throw new Error((await created.json()).detail);

const socket = new WebSocket(`${model.replace(/^http/, "ws")}/stream`, "loftline.v1", { headers });
const replies = on(socket, "message", { close: ["close"] });
await once(socket, "open");

/** Every message gets exactly one reply, in order. */
async function ask(message) {
  socket.send(encode(message));
  const { value, done } = await replies.next();
  if (done) throw new Error("the service closed the connection");
  const reply = decode(value[0]);
  const problem = reply.type === "problem" ? reply : reply.refused;
  if (problem) throw new Error(`${problem.status}: ${problem.detail}`);
  return reply;
}

let marks = await ask({ type: "hello", stream: randomUUID() });
for (let row = 0; row < 1000; row++) {
  const [a, u] = [Math.sin(0.13 * row), Math.sin(0.71 * row)];
  marks = await ask({ type: "step", x: pack(a, u), y: pack(a * a + 2 * u), t: pack(0.01 * row) });
}
const last = marks.accepted;
while (marks.stored < last || marks.learnt < last) marks = await ask({ type: "sync", stored: last, learnt: last });

const answer = await ask({ type: "step", x: pack(0.5, 0.1) });
const [value, jacobian] = [answer.value, answer.jacobian].map(unpack);
console.log(JSON.stringify({ value, jacobian, identified: Array.from(answer.identified, Boolean) }));
socket.close();
