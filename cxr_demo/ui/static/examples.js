// The example gallery. The server loads examples in the background, so the list is polled.

import { getRouteUrl, sendRequest } from "./api.js";
import { createElement, queryAll, queryOne, setNotice } from "./dom.js";

const POLL_INTERVAL_MS = 700;

export class ExampleGallery {
  #list = queryOne("#example-list");
  #selectExample;

  /** `selectExample` receives an image source: {caption, exampleIndex, loadBlob(signal)}. */
  constructor(selectExample) {
    this.#selectExample = selectExample;
    queryOne("#welcome .try-example").onclick = () => this.#list.firstElementChild.click();
    queryOne("#paper-tab .try-example").onclick = () =>
      (queryOne(".healthy-adult", this.#list) ?? this.#list.firstElementChild).click();
    this.#pollExamples();
  }

  /** Mark the example at `selectedIndex`, or none if it is undefined. */
  markSelected(selectedIndex) {
    for (const [index, button] of [...this.#list.children].entries()) {
      button.setAttribute("aria-pressed", index === selectedIndex);
    }
  }

  async #pollExamples() {
    let listing = { examples: [], message: "", complete: false };
    try {
      listing = await (await sendRequest("examples")).json();
    } catch (error) {
      listing.message = error.message;
    }
    for (const [index, example] of listing.examples.entries()) {
      if (index >= this.#list.children.length) this.#addButton(example, index);
    }
    setNotice(queryOne("#example-status"), listing.message);
    for (const button of queryAll(".try-example")) button.hidden = !this.#list.children.length;
    if (!listing.complete) setTimeout(() => this.#pollExamples(), POLL_INTERVAL_MS);
  }

  #addButton({ title, caption, is_healthy_adult }, exampleIndex) {
    const route = `examples/${exampleIndex}`;
    const button = createElement(
      "button",
      { className: "example", title: caption },
      createElement("img", { src: getRouteUrl(`${route}/thumbnail`), alt: "", draggable: false }),
      createElement("span", {}, title),
    );
    button.classList.toggle("healthy-adult", is_healthy_adult);
    button.setAttribute("aria-pressed", false);
    const loadBlob = async (signal) => (await sendRequest(route, { signal })).blob();
    button.onclick = () => this.#selectExample({ caption, exampleIndex, loadBlob });
    this.#list.append(button);
  }
}
