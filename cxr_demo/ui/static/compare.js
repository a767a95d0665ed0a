// The Compare tab. One response holds every task, class and layer; only encoder CAMs need another.

import { postImage } from "./api.js";
import { downloadBlob, queryAll, queryOne, revealOnNarrowScreen, setNotice } from "./dom.js";
import { Viewer } from "./viewer.js";

const DEFAULT_METHOD = "head";

/** Dispatches "change" when `state` changes: "empty", "loading", "ready" or "failed". */
export class CompareTab extends EventTarget {
  state = "empty";
  /** The last requested image source: {caption, exampleIndex, loadBlob(signal)}. */
  source = null;
  /** The image file, held in the browser for follow-up requests. The server keeps no copy. */
  blob = null;
  /** Why the state is "failed". */
  message = "";
  #viewer = new Viewer(queryOne("#viewer"));
  #layerForm = queryOne("#layer-controls");
  #taskForm = queryOne("#task-controls");
  #comparison = null;
  #abortController = new AbortController();
  /** By method: the encoder CAMs of the current image, or null while they are being computed. */
  #encoderCams = new Map();

  constructor() {
    super();
    // The opacity slider belongs to the form but is not inside it, so its events do not reach it.
    for (const control of this.#layerForm.elements) {
      control.addEventListener("input", () => this.#renderLayers());
    }
    this.#taskForm.addEventListener("change", () => this.#renderTask());
    queryOne("#retry-button").onclick = () => this.showImage(this.source);
    queryOne("#report-button").onclick = () => this.#downloadReport();
    queryOne("#viewer .panels").addEventListener("click", ({ target }) => {
      const row = target.closest("[data-label]");
      if (!row) return;
      this.#layerForm.elements.layer.value = "heatmap";
      this.#layerForm.elements.label.value = row.dataset.label;
      this.#renderLayers();
    });
  }

  setTask(task) {
    this.#taskForm.elements.task.value = task;
  }

  /** Analyze and show `source`. Every request for the previous image is aborted first. */
  async showImage(source) {
    this.#abortController.abort();
    this.#abortController = new AbortController();
    const { signal } = this.#abortController;
    this.source = source;
    this.#comparison = null;
    this.#encoderCams = new Map();
    this.#setState("loading");
    try {
      const blob = await source.loadBlob(signal);
      const comparison = await (await postImage("comparison", blob, {}, signal)).json();
      signal.throwIfAborted();
      if (comparison.status === "ok") this.#showComparison(comparison, blob);
      else this.#setState("failed", comparison.message);
    } catch (error) {
      if (!signal.aborted) this.#setState("failed", error.message, error.isTransient);
    }
  }

  #showComparison(comparison, blob) {
    this.#comparison = comparison;
    this.blob = blob;
    this.#layerForm.reset();
    this.#viewer.setImage(comparison.image, comparison.width, comparison.height);
    this.#renderTask();
    this.#setState("ready");
    revealOnNarrowScreen(queryOne("#compare-tab"), queryOne("#viewer"));
  }

  #setState(state, message = "", canRetry = false) {
    this.state = queryOne("#viewer").dataset.state = state;
    this.message = message;
    if (state !== "ready") this.#viewer.fullscreen.toggle(false);
    queryOne("#welcome").hidden = true;
    queryOne("#image-caption").textContent = this.source.caption;
    queryOne("#compare-progress").hidden = state !== "loading";
    queryOne("#result").hidden = state !== "ready";
    queryOne("#retry-button").hidden = !canRetry;
    setNotice(queryOne("#compare-error"), message);
    setNotice(queryOne("#viewer-error"), "");
    this.dispatchEvent(new Event("change"));
  }

  #getTask() {
    return this.#taskForm.elements.task.value;
  }

  #renderTask() {
    if (!this.#comparison) return;
    const { fragments, classes } = this.#comparison.tasks[this.#getTask()];
    for (const slot of queryAll("#result [data-fragment]")) {
      slot.innerHTML = fragments[slot.dataset.fragment];
    }
    const labelSelect = this.#layerForm.elements.label;
    for (const option of labelSelect.options) {
      option.disabled = option.value !== "" && !classes.includes(option.value);
    }
    if (labelSelect.selectedOptions[0].disabled) labelSelect.value = "";
    this.#renderLayers();
  }

  #renderLayers() {
    setNotice(queryOne("#viewer-error"), "");
    const { layer, label, method, outline, opacity } = this.#layerForm.elements;
    label.disabled = method.disabled = layer.value !== "heatmap";
    const isEncoderCam = !method.disabled && method.value !== DEFAULT_METHOD;
    if (isEncoderCam && !this.#encoderCams.has(method.value)) this.#loadEncoderCams(method.value);
    queryOne("#encoder-cam-note").hidden = !isEncoderCam;

    for (const [modelName, model] of Object.entries(this.#comparison.models)) {
      const predictedLabel = this.#comparison.tasks[this.#getTask()].labels[modelName];
      const heatmaps = isEncoderCam
        ? this.#encoderCams.get(method.value)?.[modelName]
        : model.heatmaps;
      const layers = {
        heatmap: heatmaps?.[label.value || predictedLabel] ?? { caption: "Computing…" },
        lesion: model.lesion_layer,
        none: this.#comparison.empty_layer,
      };
      const outlinePath = outline.checked ? model.outline_path : "";
      this.#viewer.setLayers(modelName, layers[layer.value], outlinePath, opacity.value);
    }
  }

  async #loadEncoderCams(method) {
    const { signal } = this.#abortController;
    const encoderCams = this.#encoderCams.set(method, null);
    let errorMessage = "";
    try {
      const response = await postImage("encoder-cams", this.blob, { method }, signal);
      encoderCams.set(method, await response.json());
    } catch (error) {
      encoderCams.delete(method);
      errorMessage = error.message;
    }
    if (signal.aborted) return;
    const methodSelect = this.#layerForm.elements.method;
    if (errorMessage && methodSelect.value === method) methodSelect.value = DEFAULT_METHOD;
    this.#renderLayers();
    setNotice(queryOne("#viewer-error"), errorMessage);
  }

  async #downloadReport() {
    const { signal } = this.#abortController;
    const { layer, label, method, outline, opacity } = this.#layerForm.elements;
    const parameters = {
      task: this.#getTask(),
      layer: layer.value,
      label: label.value,
      method: method.value,
      outline: outline.checked,
      opacity: opacity.value,
      example: this.source.exampleIndex,
    };
    setNotice(queryOne("#viewer-error"), "");
    try {
      const response = await postImage("report", this.blob, parameters, signal);
      downloadBlob(await response.blob(), "chest-x-ray-report.html");
    } catch (error) {
      if (!signal.aborted) setNotice(queryOne("#viewer-error"), error.message);
    }
  }
}
