// Shows one photograph, with zoom and pan.

import { drawEvidence } from "./evidence.js";
import { element } from "./page.js";

const MOST_SCALE = 4; // screen pixels for each of the photograph's
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The photograph, or the small copy in the page if its file cannot be reached. */
export function pictureOf(photograph) {
  const image = element("img");
  image.alt = photograph.image;
  image.draggable = false;
  const fallBack = () => {
    if (photograph.preview) image.src = photograph.preview;
  };
  image.addEventListener("error", fallBack, { once: true });
  image.src = photograph.url;
  return image;
}

export class Viewer {
  #zoom = 1; // 1 fits the frame
  #centre = [0.5, 0.5]; // as shares of the photograph
  #pointers = new Map();
  #image = null;
  #map = null;
  #caption = element("span", "caption");
  #resizes = new globalThis.ResizeObserver(() => this.#place());

  constructor(photograph) {
    this.photograph = photograph;
    this.frame = element("div", "viewer", this.#caption);
    if (!photograph.url) {
      this.#caption.textContent = "There is no picture.";
      return;
    }
    this.#image = pictureOf(photograph);
    this.#image.onload = this.#image.onerror = () => this.#place();
    this.frame.prepend(element("div", "filtered", this.#image));
    this.#resizes.observe(this.frame);
    this.#listen();
  }

  /** Nobody can grade what they cannot see. */
  get isShown() {
    return Boolean(this.#image?.naturalWidth);
  }

  close() {
    this.#resizes.disconnect();
  }

  showEvidence(shown) {
    if (shown && this.photograph.map && !this.#map) {
      this.#map = element("canvas");
      drawEvidence(this.#map, this.photograph.map);
      this.#caption.before(this.#map);
      this.#place();
    } else if (!shown) {
      this.#map?.remove();
      this.#map = null;
    }
  }

  /** Zooms about a point, given in pixels from the frame's middle. */
  zoomBy(factor, [x, y] = [0, 0]) {
    if (!this.isShown) return;
    this.#move(x, y);
    this.#zoom = clamp(this.#zoom * factor, 1, Math.max(1, MOST_SCALE / this.#fit));
    this.pan(-x, -y);
  }

  /** Goes from the whole photograph to its own resolution, and back. */
  toggleZoom(point) {
    if (!this.isShown) return;
    this.zoomBy(this.#zoom > 1 ? 0 : this.#fit < 1 ? 1 / this.#fit : 2, point);
  }

  pan(x, y) {
    if (!this.isShown) return;
    this.#move(x, y);
    this.#place();
  }

  get #fit() {
    const { naturalWidth, naturalHeight } = this.#image;
    return Math.min(this.frame.clientWidth / naturalWidth, this.frame.clientHeight / naturalHeight);
  }

  get #size() {
    const { naturalWidth, naturalHeight } = this.#image;
    return [naturalWidth, naturalHeight].map((side) => side * this.#fit * this.#zoom);
  }

  #move(...by) {
    this.#centre = this.#size.map((side, axis) => this.#centre[axis] + by[axis] / side);
  }

  #place() {
    this.frame.classList.toggle("shown", this.isShown);
    const lost = "The file was not found. Keep this page in the folder where it was made.";
    if (!this.isShown) this.#caption.textContent = this.#image.complete ? lost : "";
    if (!this.isShown || !this.#fit) return;
    const room = [this.frame.clientWidth, this.frame.clientHeight];
    const [width, height] = this.#size;
    const [left, top] = this.#size.map((side, axis) => {
      const margin = Math.min(0.5, room[axis] / side / 2);
      this.#centre[axis] = clamp(this.#centre[axis], margin, 1 - margin);
      return room[axis] / 2 - this.#centre[axis] * side;
    });
    const put = (layer, [x, y, w, h]) => {
      layer.style.cssText = `left: ${left + x * width}px; top: ${top + y * height}px; ` +
        `width: ${w * width}px; height: ${h * height}px`;
    };
    put(this.#image, [0, 0, 1, 1]);
    if (this.#map) put(this.#map, this.photograph.box);
    const { naturalWidth, naturalHeight, src } = this.#image;
    const reduced = src.startsWith("data:");
    this.#caption.classList.toggle("warning", reduced);
    this.#caption.textContent = reduced
      ? `This is a small copy, in which lesions may not show. ${lost}`
      : `${Math.round(100 * this.#fit * this.#zoom)}% of ${naturalWidth} × ${naturalHeight}`;
  }

  #fromMiddle({ clientX, clientY }) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  }

  #listen() {
    const frame = this.frame;
    frame.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), this.#fromMiddle(event));
    }, { passive: false });
    frame.ondblclick = (event) => this.toggleZoom(this.#fromMiddle(event));
    frame.onpointerdown = (event) => {
      frame.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#fromMiddle(event));
    };
    frame.onpointerup = frame.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    frame.onpointermove = (event) => {
      const [from, to] = [this.#pointers.get(event.pointerId), this.#fromMiddle(event)];
      if (!from) return;
      this.#pointers.set(event.pointerId, to);
      const other = [...this.#pointers.values()].find((point) => point !== to);
      const reach = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      if (other) this.zoomBy(reach(to) / reach(from), other);
      else this.pan(from[0] - to[0], from[1] - to[1]);
    };
  }
}
