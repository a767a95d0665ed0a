// Requests to the routes in ui/page_routes.py. This module is served from /page/static/.

export const ROOT_URL = new URL("../..", import.meta.url).href.replace(/\/$/, "");

const ZERO_GPU_TIMEOUT_MS = 3000;
const TRANSIENT_STATUSES = [408, 502, 503, 504];
const UNREACHABLE_MESSAGE = "The server could not be reached. Check that the app is running.";

/** `status` is the HTTP status, or 0 if there was no response. */
export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    this.isTransient = status === 0 || TRANSIENT_STATUSES.includes(status);
  }
}

export function getRouteUrl(route) {
  return `${ROOT_URL}/page/${route}`;
}

/** Ask the huggingface.co page that embeds a Space for the visitor's quota token, as Gradio does. */
function getZeroGpuHeaders() {
  // Gradio sets this flag after its own handshake with the parent window.
  if (!window.supports_zerogpu_headers || window.parent === window) return {};
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => {
      port1.close();
      resolve(data ?? {});
    };
    setTimeout(() => resolve({}), ZERO_GPU_TIMEOUT_MS);
    window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  });
}

/** Resolve to a successful Response whose body has arrived, or reject with a RequestError. */
export async function sendRequest(route, options = {}) {
  let response, body;
  try {
    response = await fetch(getRouteUrl(route), options);
    body = await response.arrayBuffer();
  } catch {
    options.signal?.throwIfAborted();
    throw new RequestError(UNREACHABLE_MESSAGE, 0);
  }
  if (response.ok) return new Response(body, response);
  // An error from a proxy is not JSON.
  const error = await new Response(body).json().catch(() => ({}));
  const message = error.message ?? `The server answered with HTTP status ${response.status}.`;
  throw new RequestError(message, response.status);
}

/** POST `body`, a Blob or FormData, to a route that runs a model. Undefined parameters are omitted. */
export async function postImage(route, body, parameters, signal) {
  const entries = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const query = entries.length ? `?${new URLSearchParams(entries)}` : "";
  const headers = { "X-Gradio-User": "app", ...(await getZeroGpuHeaders()) };
  return sendRequest(route + query, { method: "POST", body, headers, signal });
}
