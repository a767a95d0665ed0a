// The Batch tab: the queue of files, its progress, and the CSV download.

import { analyzeGroup, selectGroup } from "./batch-requests.js";
import { BatchTable } from "./batch-table.js";
import { config } from "./config.js";
import { downloadBlob, queryOne, setNotice } from "./dom.js";
import { isIgnoredEntry } from "./file-sources.js";

export class BatchTab {
  #table;
  #entries = [];
  #abortController = new AbortController();

  /** `openEntry(entry, task)` is called when a row is clicked. */
  constructor(tabs, openEntry) {
    this.#table = new BatchTable(({ entry }) => openEntry(entry, this.#table.task));
    queryOne("#resume-button").onclick = () => this.#processQueue();
    queryOne("#csv-button").onclick = () => this.#downloadCsv();
    queryOne("#cancel-button").onclick = () => {
      this.#abortController.abort();
      this.#renderStatus("Cancelled");
    };
    window.addEventListener("beforeunload", (event) => {
      if (this.#table.rows.length) event.preventDefault();
    });
    this.#preserveScrollPosition(tabs);
  }

  /** Replace the results with those of `selectedEntries`, unless the selection is invalid. */
  start(selectedEntries) {
    const entries = selectedEntries.filter((entry) => !isIgnoredEntry(entry));
    if (!entries.length) {
      setNotice(queryOne("#batch-error"), "That directory has only hidden files.");
    } else if (entries.length > config.maxBatchFiles) {
      const message =
        `That is ${entries.length} files, and a batch takes ${config.maxBatchFiles}. ` +
        "Split it, or use the command line.";
      setNotice(queryOne("#batch-error"), message);
    } else {
      this.#entries = entries;
      this.#table.clear();
      this.#processQueue();
    }
  }

  async #processQueue() {
    this.#abortController.abort();
    const { signal } = (this.#abortController = new AbortController());
    const showRetry = (error) => this.#renderStatus("Retrying", true, error.message);
    try {
      while (this.#table.rows.length < this.#entries.length) {
        this.#renderStatus("Analyzing", true);
        const group = selectGroup(this.#entries.slice(this.#table.rows.length));
        const rows = await analyzeGroup(group, signal, showRetry);
        signal.throwIfAborted();
        this.#table.addRows(rows);
      }
      this.#renderStatus("Done");
    } catch (error) {
      if (!signal.aborted) this.#renderStatus("Paused", false, error.message);
    }
  }

  #renderStatus(title, isRunning = false, errorMessage = "") {
    const [rowCount, entryCount] = [this.#table.rows.length, this.#entries.length];
    queryOne("#batch-status").textContent = `${title}: ${rowCount} of ${entryCount}`;
    queryOne("#batch-progress").value = rowCount / entryCount;
    queryOne("#batch-progress").hidden = queryOne("#cancel-button").hidden = !isRunning;
    queryOne("#resume-button").hidden = isRunning || rowCount === entryCount;
    queryOne("#csv-button").hidden = isRunning || !rowCount;
    setNotice(queryOne("#batch-error"), errorMessage);
  }

  #downloadCsv() {
    const { task, rows } = this.#table;
    const lines = [config.csvHeaders[task], ...rows.map(({ tasks }) => tasks[task].csv)];
    downloadBlob(new Blob(lines, { type: "text/csv" }), "predictions.csv");
  }

  /** A hidden element loses its scroll position, so it is saved and restored with the tab. */
  #preserveScrollPosition(tabs) {
    const scroller = queryOne("#batch-scroller");
    let position = { windowTop: 0, top: 0, left: 0 };
    tabs.addEventListener("leave", () => {
      if (tabs.activeName !== "batch") return;
      position = { windowTop: scrollY, top: scroller.scrollTop, left: scroller.scrollLeft };
    });
    tabs.addEventListener("enter", () => {
      if (tabs.activeName !== "batch") return;
      window.scrollTo(0, position.windowTop);
      scroller.scrollTo(position.left, position.top);
      // After Back the focus is on a hidden element. After a click it stays on the tab's button.
      if (document.activeElement.role === "tab") return;
      queryOne("[aria-current=true] button", scroller)?.focus({ preventScroll: true });
    });
  }
}
