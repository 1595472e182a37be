// The service's OpenAPI description as a page, with a form that tries each route.

import { authorization, get, modelPath, token } from "./api.js";
import { byId, element, show } from "./dom.js";
import { saveModel } from "./download.js";
import { rangeOf } from "./ranges.js";

const JSON_TYPE = "application/json";
const SHOWN_CHARACTERS = 20000; // of a reply

const { paths, components } = await (await fetch("openapi.json")).json();

/** A schema in a few characters, with each object's fields on lines of their own. */
function outline(schema, indent = "") {
  if (schema.$ref) return outline(components.schemas[schema.$ref.split("/").at(-1)], indent);
  if (schema.anyOf) return schema.anyOf.map((option) => outline(option, indent)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map((item) => outline(item, indent)).join(", ")}]`;
  if (schema.type === "array") return `[${outline(schema.items ?? {}, indent)}, …]`;
  if (schema.additionalProperties) return `{name: ${outline(schema.additionalProperties, indent)}}`;
  if (!schema.properties) return schema.contentEncoding ?? schema.format ?? schema.type ?? "any";
  const line = ([key, part]) =>
    `${indent}  ${key}${schema.required?.includes(key) ? "" : "?"}: ${outline(part, `${indent}  `)}\n`;
  return `{\n${Object.entries(schema.properties).map(line).join("")}${indent}}`;
}

function fields(title, content) {
  if (!content) return "";
  const { schema } = Object.values(content)[0];
  return element("details", {}, element("summary", {}, title), element("pre", {}, outline(schema)));
}

const prose = (text) => text.split("`").map((part, k) => (k % 2 ? element("code", {}, part) : part));

const field = (name, required, placeholder) =>
  element("label", {}, name, element("input", { name, required, placeholder, autocomplete: "off" }));

/** A field for each input of the model that is named at the top. */
async function showInputs(box) {
  try {
    const { inputs } = await get(`${modelPath(byId("name").value)}/spec`);
    box.replaceChildren(...inputs.map((input) => field(input.name, true, rangeOf(input).join(" to "))));
  } catch (error) {
    box.replaceChildren(`The fields are the model's inputs, but ${error.message}.`);
  }
}

function editorFor(content) {
  if (!content) return "";
  if (!content[JSON_TYPE]) return element("input", { type: "file", required: true, ariaLabel: "File" });
  return element("textarea", {
    rows: 10,
    ariaLabel: "Body",
    value: JSON.stringify(content[JSON_TYPE].example, null, 2),
  });
}

async function send(method, path, form, editor) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const filled = path.slice(1).replace(/{(\w+)}/g, (_, key) => {
    if (key === "name") return encodeURIComponent(byId("name").value);
    const value = query.get(key);
    query.delete(key);
    return encodeURIComponent(value);
  });
  const body = editor.files?.[0] ?? editor.value;
  const response = await fetch(`${filled}?${query}`, { method, headers: authorization(), body });
  const [status, type] = [`${response.status} ${response.statusText}`, response.headers.get("content-type") ?? ""];
  if (type.includes("octet-stream")) {
    await saveModel(response, byId("name").value);
    return status;
  }
  const text = type.includes("json") ? JSON.stringify(await response.json(), null, 2) : await response.text();
  return `${status}\n${text.slice(0, SHOWN_CHARACTERS)}${text.length > SHOWN_CHARACTERS ? "…" : ""}`;
}

function route(method, path, { description = "", parameters, requestBody, responses }) {
  const [box, editor] = [element("div", { className: "fields" }), editorFor(requestBody?.content)];
  const reply = element("pre", { role: "status" });
  const form = element("form", {}, element("p", {}, ...prose(description)), box, editor);
  form.append(element("p", {}, element("button", { className: "primary" }, "Send")), reply);
  form.append(fields("Fields of the body", requestBody?.content));
  form.append(fields("Fields of the reply", Object.values(responses)[0].content));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!byId("shared").reportValidity()) return;
    show(reply, "Waiting…");
    show(reply, await send(method, path, form, editor).catch((error) => `No answer: ${error.message}`));
  });
  const card = element(
    "details",
    { className: "card" },
    element("summary", {}, element("b", {}, method), ` ${path}`),
    form,
  );
  if (parameters.some(({ explode }) => explode)) {
    card.addEventListener("toggle", () => card.open && showInputs(box));
    byId("shared").addEventListener("change", () => card.open && showInputs(box));
  } else {
    const own = parameters.filter(({ name }) => name !== "name");
    box.append(...own.map(({ name, required, schema }) => field(name, required, outline(schema))));
  }
  return card;
}

byId("token").value = token.get() ?? "";
byId("token").addEventListener("input", ({ target }) => token.set(target.value.trim()));
const modelsFirst = ([a], [b]) => b.startsWith("/v1") - a.startsWith("/v1") || a.localeCompare(b);
for (const [path, methods] of Object.entries(paths).sort(modelsFirst))
  for (const [method, operation] of Object.entries(methods))
    byId("routes").append(route(method.toUpperCase(), path, operation));
