// ARIA tabs that are recorded in the browser's history, so that Back returns to the previous tab.

import { queryAll, queryOne } from "./dom.js";

/** Dispatches "leave" before the active tab is hidden and "enter" after the next one is shown. */
export class Tabs extends EventTarget {
  #root;
  #buttons;

  constructor(root) {
    super();
    this.#root = root;
    this.#buttons = queryAll("[role=tab]", root);
    for (const button of this.#buttons) {
      button.addEventListener("click", () => this.open(button.dataset.tab));
      button.addEventListener("keydown", (event) => this.#handleKey(event));
    }
    history.scrollRestoration = "manual";
    window.addEventListener("popstate", () => this.#show(location.hash.slice(1)));
    this.#show(location.hash.slice(1));
  }

  get activeName() {
    return this.#root.dataset.activeTab;
  }

  /** Show the tab `name` and add a history entry for it. */
  open(name) {
    if (name === this.activeName) return;
    history.pushState(null, "", `${location.pathname}${location.search}#${name}`);
    this.#show(name);
  }

  #show(name) {
    const selected = this.#buttons.find(({ dataset }) => dataset.tab === name) ?? this.#buttons[0];
    this.dispatchEvent(new Event("leave"));
    for (const button of this.#buttons) {
      button.setAttribute("aria-selected", button === selected);
      button.tabIndex = button === selected ? 0 : -1;
      queryOne(`#${button.dataset.tab}-tab`).hidden = button !== selected;
    }
    this.#root.dataset.activeTab = selected.dataset.tab;
    window.scrollTo(0, 0);
    this.dispatchEvent(new Event("enter"));
  }

  #handleKey(event) {
    const index = this.#buttons.indexOf(event.target);
    const nextIndex = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    if (nextIndex === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const button = this.#buttons.at(nextIndex % this.#buttons.length);
    button.focus();
    this.open(button.dataset.tab);
  }
}
