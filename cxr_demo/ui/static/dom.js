// DOM utilities.

const OBJECT_URL_TTL_MS = 10_000;

export function queryOne(selector, parent = document) {
  return parent.querySelector(selector);
}

export function queryAll(selector, parent = document) {
  return [...parent.querySelectorAll(selector)];
}

/** Create an element. String `children` become text nodes, so they are never parsed as HTML. */
export function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/** Show `message` in a notice element, or hide the element if `message` is empty. */
export function setNotice(element, message) {
  element.textContent = message;
  element.hidden = !message;
}

/** Where the sidebar is above the tab, scroll to `start`, and further if `essential` is cut off. */
export function revealOnNarrowScreen(start, essential = start) {
  if (getComputedStyle(queryOne(".workspace")).flexDirection !== "column") return;
  start.scrollIntoView();
  essential.scrollIntoView({ block: "nearest" });
}

export function downloadBlob(blob, fileName) {
  const link = createElement("a", { href: URL.createObjectURL(blob), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_TTL_MS);
}
