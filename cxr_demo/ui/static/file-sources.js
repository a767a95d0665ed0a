// Files from inputs, drops and the clipboard, as {file, name} entries. `name` is a relative path.

import { config } from "./config.js";

function createEntry(file) {
  return { file, name: file.webkitRelativePath || file.name };
}

/** Sort depth first, which is the order of `cxr-demo predict DIRECTORY`. */
function sortByPath(entries) {
  const getKey = ({ name }) => name.replaceAll("/", "\0");
  return entries.sort((first, second) => (getKey(first) < getKey(second) ? -1 : 1));
}

async function listFileSystemEntry(fileSystemEntry) {
  if (fileSystemEntry.isFile) {
    const file = await new Promise((resolve) => fileSystemEntry.file(resolve, () => resolve(null)));
    return [{ file, name: fileSystemEntry.fullPath.slice(1) }];
  }
  const reader = fileSystemEntry.createReader();
  const entries = [];
  // readEntries returns at most 100 children a call.
  for (;;) {
    const children = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!children.length) return entries;
    for (const child of children) entries.push(...(await listFileSystemEntry(child)));
  }
}

async function listDroppedEntries({ items, files }) {
  const fileSystemEntries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!fileSystemEntries.some((entry) => entry.isDirectory)) return [...files].map(createEntry);
  return sortByPath((await Promise.all(fileSystemEntries.map(listFileSystemEntry))).flat());
}

/**
 * Copy `file` into memory, so that a file error is never mistaken for a network error.
 * Resolve to {blob}, or to {errorKey}, a key of `config.fileErrorMessages`.
 */
export async function readFile(file) {
  if (file?.size > config.maxFileBytes) return { errorKey: "too_large" };
  try {
    return { blob: new Blob([await file.arrayBuffer()]) };
  } catch {
    return { errorKey: "unreadable" };
  }
}

/** Return whether the entry is inside a directory, and is hidden or an index such as DICOMDIR. */
export function isIgnoredEntry({ name }) {
  const isIgnored = (part) =>
    part.startsWith(".") || config.ignoredFileNames.includes(part.toLowerCase());
  return name.split("/").slice(1).some(isIgnored);
}

export function addFileInputListener(input, listener) {
  input.addEventListener("change", () => {
    const entries = [...input.files].map(createEntry);
    input.value = ""; // Otherwise selecting the same file again fires no event.
    if (entries.length) listener(input.webkitdirectory ? sortByPath(entries) : entries);
  });
}

export function addPasteListener(listener) {
  document.addEventListener("paste", ({ clipboardData }) => {
    if (clipboardData.files.length) listener([...clipboardData.files].map(createEntry));
  });
}

/** Accept files dropped anywhere in the window, and show `indicator` while they are dragged. */
export function addDropListener(indicator, listener) {
  // A drag that starts in the page, such as of selected text or a thumbnail, is not an upload.
  let isInternalDrag = false;
  window.addEventListener("dragstart", () => (isInternalDrag = true));
  window.addEventListener("dragend", () => (isInternalDrag = false));
  const hasFiles = ({ dataTransfer }) => !isInternalDrag && dataTransfer.types.includes("Files");

  window.addEventListener("dragover", (event) => {
    event.preventDefault();
    indicator.hidden = !hasFiles(event);
  });
  window.addEventListener("dragleave", ({ relatedTarget }) => {
    if (!relatedTarget) indicator.hidden = true;
  });
  window.addEventListener("drop", async (event) => {
    event.preventDefault(); // The default action navigates to the dropped file or link.
    indicator.hidden = true;
    const entries = hasFiles(event) ? await listDroppedEntries(event.dataTransfer) : [];
    if (entries.length) listener(entries);
  });
}
