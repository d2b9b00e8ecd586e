// Notices when a canvas is drawn on, which no observer reports, by comparing small copies of it.

import { overlap, viewport } from "./dom.js";

const MAX_CANVASES = 8;
const COPY_SIDE = 64;

/** @type {WeakMap<HTMLCanvasElement, number>} */
const checksums = new WeakMap();
/** @type {Set<Document | ShadowRoot>} */
const canvasRoots = new Set([document]);

/** @param {ShadowRoot} root */
export function watchCanvasesIn(root) {
  if (root.querySelector("canvas")) canvasRoots.add(root);
}

export function visibleCanvases() {
  const canvases = [...canvasRoots].flatMap((root) => [...root.querySelectorAll("canvas")]);
  return canvases.filter((canvas) => overlap(canvas.getBoundingClientRect(), viewport())).slice(0, MAX_CANVASES);
}

/** @returns {HTMLCanvasElement[]} the canvases on screen that have changed since this was last called */
export function redrawnCanvases() {
  return visibleCanvases().filter((canvas) => {
    const earlier = checksums.get(canvas);
    const checksum = checksumOf(canvas);
    checksums.set(canvas, checksum);
    return earlier !== undefined && earlier !== checksum;
  });
}

/** @param {HTMLCanvasElement} canvas */
function checksumOf(canvas) {
  const copy = new OffscreenCanvas(COPY_SIDE, COPY_SIDE).getContext("2d", { willReadFrequently: true });
  if (!copy) return 0;
  try {
    copy.imageSmoothingQuality = "medium";
    copy.drawImage(canvas, 0, 0, COPY_SIDE, COPY_SIDE);
    const pixels = new Int32Array(copy.getImageData(0, 0, COPY_SIDE, COPY_SIDE).data.buffer);
    return pixels.reduce((sum, pixel) => (Math.imul(sum, 31) + pixel) | 0, 0);
  } catch {
    // A canvas that holds a picture from another site cannot be read.
    return 0;
  }
}
