// The entry point: connects the file sources to the tabs. Gradio imports it after rendering the HTML.

import { initializeApiDialog } from "./api-dialog.js";
import { BatchTab } from "./batch.js";
import { CompareTab } from "./compare.js";
import { config } from "./config.js";
import { queryAll, queryOne } from "./dom.js";
import { ExampleGallery } from "./examples.js";
import {
  addDropListener,
  addFileInputListener,
  addPasteListener,
  readFile,
} from "./file-sources.js";
import { PaperTab } from "./paper.js";
import { Tabs } from "./tabs.js";

const root = queryOne("#cxr");
const tabs = new Tabs(root);
const compareTab = new CompareTab();
const gallery = new ExampleGallery(showImage);
const batchTab = new BatchTab(tabs, (entry, task) => {
  tabs.open("compare");
  compareTab.setTask(task);
  showImage({ ...createImageSource(entry), isBatchRow: true });
  queryOne("#back-button").focus();
});

function createImageSource({ file, name }) {
  const loadBlob = async () => {
    const { blob, errorKey } = await readFile(file);
    if (errorKey) throw new Error(config.fileErrorMessages[errorKey]);
    return blob;
  };
  return { caption: name, loadBlob };
}

function showImage(source) {
  if (tabs.activeName !== "paper") tabs.open("compare");
  gallery.markSelected(source.exampleIndex);
  queryOne("#back-button").hidden = !source.isBatchRow;
  compareTab.showImage(source);
}

function showFirstEntry([entry]) {
  showImage(createImageSource(entry));
}

function startBatch(entries) {
  tabs.open("batch");
  batchTab.start(entries);
}

function waitForStylesheets() {
  const pendingLinks = queryAll("link[rel=stylesheet][href*='page/static']").filter(
    (link) => !link.sheet,
  );
  const waitForLoad = (link) => new Promise((resolve) => (link.onload = link.onerror = resolve));
  return Promise.all(pendingLinks.map(waitForLoad));
}

new PaperTab(tabs, compareTab);
initializeApiDialog();
addFileInputListener(queryOne("#image-input"), showFirstEntry);
addFileInputListener(queryOne("#photo-input"), showFirstEntry);
addFileInputListener(queryOne("#batch-input"), startBatch);
addFileInputListener(queryOne("#directory-input"), startBatch);
addPasteListener(showFirstEntry);
addDropListener(queryOne("#drop-indicator"), (entries) => {
  if (entries.length > 1 || tabs.activeName === "batch") startBatch(entries);
  else showFirstEntry(entries);
});
queryOne("#open-image-button").onclick = () => queryOne("#image-input").click();
queryOne("#back-button").onclick = () => tabs.open("batch");

await waitForStylesheets();
root.hidden = false;
