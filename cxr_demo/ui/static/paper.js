// The Paper tab. It analyzes the Compare tab's image, and only while it is the active tab.

import { postImage } from "./api.js";
import { queryOne, revealOnNarrowScreen, setNotice } from "./dom.js";

export class PaperTab {
  #compareTab;
  #methodSelect = queryOne("#paper-method");
  #abortController = new AbortController();
  #isStale = true;

  constructor(tabs, compareTab) {
    this.#compareTab = compareTab;
    const refreshIfActive = (shouldReveal = false) => {
      if (this.#isStale && tabs.activeName === "paper") this.#refresh(shouldReveal);
    };
    const invalidate = () => {
      this.#abortController.abort();
      this.#isStale = true;
      refreshIfActive(true);
    };
    compareTab.addEventListener("change", invalidate);
    this.#methodSelect.addEventListener("change", invalidate);
    queryOne("#paper-retry-button").onclick = invalidate;
    tabs.addEventListener("enter", () => refreshIfActive());
    refreshIfActive();
  }

  async #refresh(shouldReveal) {
    const { state, message, source, blob } = this.#compareTab;
    const { signal } = (this.#abortController = new AbortController());
    this.#isStale = false;
    queryOne("#paper-caption").textContent = source?.caption ?? "";
    queryOne("#paper-invitation").hidden = state !== "empty";
    this.#render({ isLoading: state === "loading" || state === "ready", message });
    if (state !== "ready") return;
    try {
      const parameters = { method: this.#methodSelect.value };
      const html = await (await postImage("paper", blob, parameters, signal)).text();
      signal.throwIfAborted();
      this.#render({ html });
      // A new tab starts at its introduction, but a newly selected image is scrolled into view.
      if (shouldReveal) revealOnNarrowScreen(queryOne(".paper-toolbar"));
    } catch (error) {
      if (signal.aborted) return;
      this.#isStale = true;
      this.#render({ message: error.message, canRetry: error.isTransient });
    }
  }

  #render({ isLoading = false, html = "", message = "", canRetry = false }) {
    queryOne("#paper-progress").hidden = !isLoading;
    queryOne("#paper-result").innerHTML = html;
    queryOne("#paper-retry-button").hidden = !canRetry;
    setNotice(queryOne("#paper-error"), message);
  }
}
