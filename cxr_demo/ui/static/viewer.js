// The linked viewer: one X-ray under each model's layers, with shared zoom, pan, window and level.

import { queryAll, queryOne } from "./dom.js";
import { Fullscreen } from "./fullscreen.js";
import { addKeyboardListener, addPointerListeners, ZOOM_STEP } from "./gestures.js";
import { Viewport } from "./viewport.js";
import { WindowLevel } from "./window-level.js";

export class Viewer {
  #root;
  #viewport;
  #windowLevel;

  constructor(root) {
    const scenes = queryAll(".scene", root);
    this.#root = root;
    this.#viewport = new Viewport(scenes);
    this.#windowLevel = new WindowLevel(root);
    this.fullscreen = new Fullscreen(root, queryOne("#fullscreen-button"));

    for (const scene of scenes) addPointerListeners(scene, this.#viewport, this.#windowLevel);
    addKeyboardListener(scenes, this.#viewport, {
      0: () => this.#resetView(),
      f: () => this.fullscreen.toggle(),
    });
    queryOne("#zoom-in-button").onclick = () => this.#viewport.zoomBy(ZOOM_STEP);
    queryOne("#zoom-out-button").onclick = () => this.#viewport.zoomBy(1 / ZOOM_STEP);
    queryOne("#reset-button").onclick = () => this.#resetView();
    this.#viewport.addEventListener("change", () => {
      queryOne("#zoom-level").textContent = `${Math.round(100 * this.#viewport.zoom)}%`;
    });
  }

  /** Show the image at `url` in both panels, at its default zoom, window and level. */
  setImage(url, width, height) {
    for (const image of queryAll(".scene image", this.#root)) {
      image.setAttribute("width", width);
      image.setAttribute("height", height);
    }
    for (const image of queryAll(".xray", this.#root)) image.setAttribute("href", url);
    this.#root.style.setProperty("--aspect-ratio", width / height);
    this.#viewport.setImageSize(width, height);
    this.#windowLevel.reset();
  }

  /** Draw `layer` (a serialized reporting.layers.Layer) and the SVG path `outlinePath`. */
  setLayers(modelName, layer, outlinePath, opacity) {
    const panel = queryOne(`[data-model=${modelName}]`, this.#root);
    const overlay = queryOne(".overlay", panel);
    if (layer.url) overlay.setAttribute("href", layer.url);
    overlay.setAttribute("display", layer.url ? "inline" : "none");
    overlay.setAttribute("opacity", opacity);
    queryOne(".lesion-boxes", panel).setAttribute("d", layer.box_path ?? "");
    queryOne(".lung-outline", panel).setAttribute("d", outlinePath);
    queryOne(".legend-caption", panel).textContent = layer.caption;
    queryOne(".legend-scale", panel).hidden = !layer.url;
    queryOne(".legend-gradient", panel).style.backgroundImage = layer.gradient ?? "";
    for (const row of queryAll("[data-label]", panel)) {
      row.classList.toggle("selected", row.dataset.label === layer.label);
    }
  }

  #resetView() {
    this.#viewport.reset();
    this.#windowLevel.reset();
  }
}
