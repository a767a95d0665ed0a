// Window and level: a linear gray-level mapping for display. The models' input is not affected.

import { queryAll, queryOne } from "./dom.js";

const MAX_GRAY_LEVEL = 255;

export class WindowLevel {
  #root;
  #windowInput;
  #levelInput;

  constructor(root) {
    this.#root = root;
    this.#windowInput = queryOne("[name=window]", root);
    this.#levelInput = queryOne("[name=level]", root);
    for (const input of [this.#windowInput, this.#levelInput]) {
      input.addEventListener("input", () => this.#render());
    }
  }

  /** Change the window width and the level, both in gray levels. */
  adjustBy(windowDelta, levelDelta) {
    this.#windowInput.valueAsNumber += windowDelta;
    this.#levelInput.valueAsNumber += levelDelta;
    this.#render();
  }

  reset() {
    for (const input of [this.#windowInput, this.#levelInput]) input.value = input.defaultValue;
    this.#render();
  }

  #render() {
    const width = this.#windowInput.valueAsNumber;
    const slope = MAX_GRAY_LEVEL / width;
    const intercept = 0.5 - this.#levelInput.valueAsNumber / width;
    for (const channel of queryAll("#window-level-filter [type=linear]", this.#root)) {
      channel.setAttribute("slope", slope);
      channel.setAttribute("intercept", intercept);
    }
    // An SVG filter slows panning, so the identity mapping is not applied.
    const isIdentity = slope === 1 && intercept === 0;
    for (const image of queryAll(".xray", this.#root)) {
      image.setAttribute("filter", isIdentity ? "none" : "url(#window-level-filter)");
    }
  }
}
