// Requests to the service. The token travels in a header, and is kept for this tab alone.

const TOKEN_KEY = "loftline-token";
const PATIENCE_MS = 8000; // longer than a starting service holds a request

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

export const authorization = () => (token.get() ? { Authorization: `Bearer ${token.get()}` } : {});

export const modelPath = (name) => `/${encodeURIComponent(name)}`;

/** Resolves to the response, or rejects: with a Refusal if the service answered, and otherwise if it did not. */
export async function request(method, path, signal) {
  const response = await fetch(`v1/models${path}`, { method, headers: authorization(), signal, cache: "no-store" });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({})); // a proxy's error page is not JSON
  throw new Refusal(response.status, problem.detail ?? `HTTP status ${response.status}`);
}

export async function get(path, query = {}) {
  const search = String(new URLSearchParams(query));
  return (await request("GET", search ? `${path}?${search}` : path, AbortSignal.timeout(PATIENCE_MS))).json();
}

export const unpack = (base64) => new Float64Array(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)).buffer);
