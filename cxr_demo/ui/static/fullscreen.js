// Full screen. A CSS class fills the window, so it also works without the Fullscreen API (iPhone).

export class Fullscreen {
  #element;
  #button;

  constructor(element, button) {
    this.#element = element;
    this.#button = button;
    button.addEventListener("click", () => this.toggle());
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.toggle(false));
    document.addEventListener("fullscreenchange", () => {
      if (!document.fullscreenElement) this.toggle(false);
    });
  }

  toggle(isEnabled = !this.#element.classList.contains("fullscreen")) {
    this.#element.classList.toggle("fullscreen", isEnabled);
    this.#button.setAttribute("aria-pressed", isEnabled);
    if (isEnabled && document.fullscreenEnabled) this.#element.requestFullscreen().catch(() => {});
    if (!isEnabled && document.fullscreenElement) document.exitFullscreen();
  }
}
