// The visible region of the image. One region is written to the viewBox of every linked <svg>.

const MAX_ZOOM = 16;

function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

/** Dispatches "change" whenever the region changes. Points are {x, y} in image pixels. */
export class Viewport extends EventTarget {
  zoom = 1;
  #scenes;
  #imageSize = { width: 1, height: 1 };
  #center = { x: 0.5, y: 0.5 };

  constructor(scenes) {
    super();
    this.#scenes = scenes;
    new ResizeObserver(() => this.#render()).observe(scenes[0]);
  }

  setImageSize(width, height) {
    this.#imageSize = { width, height };
    this.reset();
  }

  reset() {
    this.zoom = 1;
    this.#render();
  }

  /** Multiply the zoom by `factor`, keeping the image point `anchor` at its screen position. */
  zoomBy(factor, anchor = this.#center) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    const ratio = this.zoom / zoom;
    this.#center = {
      x: anchor.x + (this.#center.x - anchor.x) * ratio,
      y: anchor.y + (this.#center.y - anchor.y) * ratio,
    };
    this.zoom = zoom;
    this.#render();
  }

  /** Move the image by a distance in CSS pixels. */
  panBy(deltaX, deltaY) {
    const scale = this.#getScale();
    this.#center = { x: this.#center.x - deltaX / scale, y: this.#center.y - deltaY / scale };
    this.#render();
  }

  /** Return CSS pixels per image pixel, which is 0 while the viewer is hidden. */
  #getScale() {
    const { width, height } = this.#scenes[0].getBoundingClientRect();
    return this.zoom * Math.min(width / this.#imageSize.width, height / this.#imageSize.height);
  }

  #render() {
    const { width, height } = this.#imageSize;
    const bounds = this.#scenes[0].getBoundingClientRect();
    const scale = this.#getScale();
    const clampCenter = (center, imageLength, sceneLength) => {
      const visibleLength = scale ? sceneLength / scale : imageLength / this.zoom;
      const margin = Math.min(visibleLength, imageLength) / 2;
      return clamp(center, margin, imageLength - margin);
    };
    const x = clampCenter(this.#center.x, width, bounds.width);
    const y = clampCenter(this.#center.y, height, bounds.height);
    this.#center = { x, y };
    const [boxWidth, boxHeight] = [width / this.zoom, height / this.zoom];
    const viewBox = [x - boxWidth / 2, y - boxHeight / 2, boxWidth, boxHeight].join(" ");
    for (const scene of this.#scenes) {
      scene.setAttribute("viewBox", viewBox);
      scene.classList.toggle("zoomed", this.zoom > 1);
    }
    this.dispatchEvent(new Event("change"));
  }
}
