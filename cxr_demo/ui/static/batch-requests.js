// Turn {file, name} entries into result rows, several files a request, retrying transient failures.

import { postImage } from "./api.js";
import { config } from "./config.js";
import { readFile } from "./file-sources.js";

const RETRY_DELAYS_MS = [500, 1000, 2000, 4000, 8000, 15_000];
const INTERNAL_SERVER_ERROR = 500;

function sleep(durationMs) {
  return new Promise((resolve) => setTimeout(resolve, durationMs));
}

/** Return the leading `entries` that fit in one request, and always at least one. */
export function selectGroup(entries) {
  let byteCount = 0;
  return entries.slice(0, config.filesPerRequest).filter(({ file }, index) => {
    byteCount += file?.size ?? 0;
    return index === 0 || byteCount <= config.maxFileBytes;
  });
}

function createFormData(uploads) {
  const formData = new FormData();
  for (const [index, { entry, blob, errorKey }] of uploads.entries()) {
    // Percent-encoding preserves quotes and line breaks, which multipart encoding alters.
    const fileName = encodeURIComponent(entry.name.toWellFormed?.() ?? entry.name);
    formData.append("file", errorKey ? new Blob() : blob, fileName);
    if (errorKey) formData.append(`error_${index}`, errorKey);
  }
  return formData;
}

async function postWithRetries(uploads, signal, onRetry) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await (await postImage("rows", createFormData(uploads), {}, signal)).json();
    } catch (error) {
      if (!error.isTransient || attempt === RETRY_DELAYS_MS.length) throw error;
      onRetry(error);
      await sleep(RETRY_DELAYS_MS[attempt]);
    }
  }
}

async function requestRows(uploads, signal, onRetry) {
  try {
    const rows = await postWithRetries(uploads, signal, onRetry);
    return rows.map((tasks, index) => ({ entry: uploads[index].entry, tasks }));
  } catch (error) {
    const isPlaceholder = uploads.length === 1 && uploads[0].errorKey;
    if (error.status !== INTERNAL_SERVER_ERROR || isPlaceholder) throw error;
  }
  // Isolate the file on which the server fails, so that it is one error row.
  const retries = uploads.length > 1 ? uploads : [{ ...uploads[0], errorKey: "internal" }];
  const rows = [];
  for (const upload of retries) rows.push(...(await requestRows([upload], signal, onRetry)));
  return rows;
}

/** Resolve to one {entry, tasks} row for each entry. `onRetry` receives each transient error. */
export async function analyzeGroup(entries, signal, onRetry) {
  const readEntry = async (entry) => ({ entry, ...(await readFile(entry.file)) });
  return requestRows(await Promise.all(entries.map(readEntry)), signal, onRetry);
}
