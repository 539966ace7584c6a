// Draws a photograph's evidence map over the square of its field.

import { element } from "./page.js";

const SIDE = 448;
const CYAN = [0, 255, 255]; // no retina or lesion has it
const OUTLINED = 127.5; // half the peak

/** `map` is the address of a grey picture, which is white at the peak. */
export async function drawEvidence(canvas, map) {
  const grey = Object.assign(element("img"), { src: map });
  await grey.decode();
  canvas.width = canvas.height = SIDE;
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(grey, 0, 0, SIDE, SIDE);
  const picture = context.getImageData(0, 0, SIDE, SIDE);
  picture.data.filter((_, at) => at % 4 === 0).forEach((strength, at, all) => {
    const outline = strength > OUTLINED &&
      [at - 1, at + 1, at - SIDE, at + SIDE].some((beside) => all[beside] <= OUTLINED);
    // Thin enough for the lesions under it to show.
    picture.data.set(CYAN, 4 * at);
    picture.data[4 * at + 3] = outline ? 220 : 0.35 * strength;
  });
  context.putImageData(picture, 0, 0);
}
