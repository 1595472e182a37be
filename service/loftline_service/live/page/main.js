// The one polling loop: the list of models, the chosen model, and what to show when neither can be had.

import { Refusal, get, modelPath, token } from "./api.js";
import { byId, show, tell } from "./dom.js";
import { ModelView } from "./model.js";
import { showModels } from "./picker.js";
import { toast } from "./toast.js";

const POLL_MS = 250;
const RETRY_MS = 1000;
const LIST_MS = 3000;
const BAD_GATEWAY = 502; // from this status up, a proxy may be answering for a service that is away

let view = null;
let listing = null;
let listedAt = -Infinity;
let heardAt = null;
let opened = null; // the status of the last model shown
let wake = () => {};

const chosenName = () => location.hash.slice(1);

function showOnly(part) {
  for (const id of ["sign-in", "empty", "model"]) byId(id).hidden = id !== part;
  if (part !== "model") closeView();
}

function closeView() {
  view?.close();
  view = null;
}

function showNotice(title, text) {
  show(byId("empty-title"), title);
  show(byId("empty-text"), text);
  showOnly("empty");
}

function showConnection(text, tone, trouble) {
  show(byId("connection"), text, `badge ${tone}`);
  tell(byId("trouble"), trouble);
  document.body.classList.toggle("stale", Boolean(trouble));
  byId("sign-out").hidden = !token.get();
}

async function refresh() {
  if (!view || performance.now() - listedAt > LIST_MS) {
    listing = await get("");
    listedAt = performance.now();
  }
  const names = [...listing.models.map((status) => status.name), ...Object.keys(listing.damaged)];
  if (!chosenName() && names.length) history.replaceState(null, "", `#${names[0]}`);
  const name = chosenName();
  const status = listing.models.find((model) => model.name === name);
  document.title = name ? `${name} · Loftline` : "Loftline";
  showModels(names, name);
  if (!name) return showNotice("No models yet", `To watch one learn, run: loftline demo --url ${location.origin}`);
  if (Object.hasOwn(listing.damaged, name)) return showNotice(`${name} could not be loaded`, listing.damaged[name]);
  if (!status && opened?.name === name)
    return showNotice(
      `${name} was deleted`,
      "It was deleted while this page showed it. It will appear if it is made again.",
    );
  if (!status)
    return showNotice("No such model", `This service has no model named ${name}. It will appear once it is made.`);
  if (view?.name !== name || view.identity !== status.identity) {
    const spec = await get(`${modelPath(name)}/spec`);
    closeView();
    showOnly("model");
    if (opened?.name === name && opened.identity !== status.identity) toast(`${name} was replaced by another model.`);
    opened = status;
    view = new ModelView(status, spec, () => wake());
  }
  if (!(await view.refresh())) closeView();
}

function explain(error) {
  if (error.status === 401) {
    byId("refused").hidden = !token.get();
    token.forget();
    showModels([], "");
    showOnly("sign-in");
    showConnection("Signed out", "");
    return byId("token").focus();
  }
  if (error.status === 404 && view) {
    closeView(); // deleted since the list was fetched
    return wake();
  }
  view?.disconnect();
  listedAt = -Infinity;
  if (error instanceof Refusal && error.status < BAD_GATEWAY) return showConnection("Refused", "bad", error.message);
  if (error.status === 503) return showConnection("Waiting", "warn", `The service is not ready: ${error.message}.`);
  const since = view && heardAt ? ` What you see is from ${heardAt.toLocaleTimeString()}.` : "";
  showConnection("Disconnected", "bad", `The service is not answering.${since} Still trying.`);
}

async function poll() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    let pause = RETRY_MS;
    if (!document.hidden) {
      try {
        await refresh();
        heardAt = new Date();
        showConnection("Connected", "good");
        if (view) pause = POLL_MS;
      } catch (error) {
        console.debug(error);
        explain(error);
        if (error.status === 401) pause = null;
      }
    }
    if (pause !== null) setTimeout(wake, pause);
    await woken;
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  byId("token").value = "";
  wake();
});
byId("sign-out").addEventListener("click", () => {
  token.forget();
  location.reload();
});
byId("choose").addEventListener("click", () => {
  listedAt = -Infinity;
  wake();
});
addEventListener("hashchange", () => wake());
poll();
