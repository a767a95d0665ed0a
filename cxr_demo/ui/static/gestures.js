// Mouse, touch and keyboard input on one <svg> scene of the viewer.

export const ZOOM_STEP = 1.4;
const KEYBOARD_PAN_PIXELS = 40;
const WHEEL_PIXELS_PER_DOUBLING = 300;
const TRACKPAD_PINCH_PIXELS_PER_DOUBLING = 70;
const WHEEL_PIXELS_PER_LINE = 33;
const SECONDARY_BUTTON_MASK = 2;

function convertToImagePoint(scene, { x, y }) {
  return new DOMPoint(x, y).matrixTransform(scene.getScreenCTM().inverse());
}

function measurePinch([first, second]) {
  return {
    x: (first.x + second.x) / 2,
    y: (first.y + second.y) / 2,
    distance: Math.hypot(first.x - second.x, first.y - second.y) || 1,
  };
}

function addWheelListener(scene, viewport) {
  const handleWheel = (event) => {
    // An event is not cancelable while a page scroll that began outside the scene continues.
    if (!event.cancelable) return;
    // With nothing left to zoom out of, the wheel scrolls the page.
    if (viewport.zoom === 1 && event.deltaY >= 0 && !event.ctrlKey) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_PIXELS_PER_LINE : 1);
    // Browsers report a trackpad pinch as a wheel event with ctrlKey set.
    const rate = event.ctrlKey ? TRACKPAD_PINCH_PIXELS_PER_DOUBLING : WHEEL_PIXELS_PER_DOUBLING;
    viewport.zoomBy(2 ** (-pixels / rate), convertToImagePoint(scene, event));
  };
  scene.addEventListener("wheel", handleWheel, { passive: false });
}

function addDragListeners(scene, viewport, windowLevel) {
  const pointers = new Map();
  scene.addEventListener("pointerdown", (event) => {
    scene.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  });
  scene.addEventListener("pointermove", (event) => {
    const previous = pointers.get(event.pointerId);
    if (!previous) return;
    const previousPointers = [...pointers.values()];
    pointers.set(event.pointerId, event);
    const [deltaX, deltaY] = [event.x - previous.x, event.y - previous.y];
    if (pointers.size > 1) {
      const [before, after] = [previousPointers, [...pointers.values()]].map(measurePinch);
      viewport.zoomBy(after.distance / before.distance, convertToImagePoint(scene, before));
      viewport.panBy(after.x - before.x, after.y - before.y);
    } else if (event.shiftKey || event.buttons & SECONDARY_BUTTON_MASK) {
      windowLevel.adjustBy(deltaX, deltaY);
    } else {
      viewport.panBy(deltaX, deltaY);
    }
  });
  for (const type of ["pointerup", "pointercancel"]) {
    scene.addEventListener(type, (event) => pointers.delete(event.pointerId));
  }
  // One finger scrolls the page until the image is zoomed. Two fingers never do.
  const preventPinchScroll = (event) => event.touches.length > 1 && event.preventDefault();
  scene.addEventListener("touchmove", preventPinchScroll, { passive: false });
  scene.addEventListener("contextmenu", (event) => event.preventDefault());
  scene.addEventListener("dblclick", (event) => {
    if (viewport.zoom > 1) viewport.reset();
    else viewport.zoomBy(ZOOM_STEP ** 3, convertToImagePoint(scene, event));
  });
}

/** Let `scene` zoom and pan `viewport`, and adjust `windowLevel`. */
export function addPointerListeners(scene, viewport, windowLevel) {
  addWheelListener(scene, viewport);
  addDragListeners(scene, viewport, windowLevel);
}

/** Handle the viewer's keys while a scene has the focus or is under the mouse pointer. */
export function addKeyboardListener(scenes, viewport, extraActions) {
  let hoverEvent = null;
  for (const scene of scenes) {
    scene.addEventListener("pointermove", (event) => (hoverEvent = event));
    scene.addEventListener("pointerleave", () => (hoverEvent = null));
  }
  const getAnchor = () =>
    hoverEvent ? convertToImagePoint(hoverEvent.target.closest("svg"), hoverEvent) : undefined;
  const zoomIn = () => viewport.zoomBy(ZOOM_STEP, getAnchor());
  const actions = {
    "+": zoomIn,
    "=": zoomIn,
    "-": () => viewport.zoomBy(1 / ZOOM_STEP, getAnchor()),
    ...extraActions,
  };
  const panActions = {
    ArrowLeft: () => viewport.panBy(KEYBOARD_PAN_PIXELS, 0),
    ArrowRight: () => viewport.panBy(-KEYBOARD_PAN_PIXELS, 0),
    ArrowUp: () => viewport.panBy(0, KEYBOARD_PAN_PIXELS),
    ArrowDown: () => viewport.panBy(0, -KEYBOARD_PAN_PIXELS),
  };
  document.addEventListener("keydown", (event) => {
    const isFocused = scenes.includes(event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || !(isFocused || hoverEvent)) return;
    const action = actions[event.key] ?? (isFocused && viewport.zoom > 1 && panActions[event.key]);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
