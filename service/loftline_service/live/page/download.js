// Saving a model's file. It is fetched, not linked to, because a link cannot carry the token's header.

import { element } from "./dom.js";

const KEPT_MS = 60000; // for the browser to copy the file from memory

export async function saveModel(response, name) {
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: `${name}.loftline` }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}
