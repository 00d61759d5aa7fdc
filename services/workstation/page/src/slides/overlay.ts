/** Figures over the slide, on one canvas, so that thousands of them pan smoothly. */

import type { Api, Box, Point } from "../api";

export interface Shape {
  id: string;
  figure: Pick<Api["Figure"], "kind" | "points"> & { holes?: Point[][] };
  colour: string;
  bold?: boolean;
}

export interface Placed extends Shape {
  box: Box;
}

/** From the slide to the screen. */
export interface Camera {
  x: number;
  y: number;
  scale: number;
}

const RING_PX = 9;
const CROWD = 400; // with more in view, points shrink to dots, which draw far faster

export function placed(shape: Shape): Placed {
  const box: Box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of shape.figure.points) {
    box.splice(
      0,
      4,
      Math.min(box[0], x),
      Math.min(box[1], y),
      Math.max(box[2], x),
      Math.max(box[3], y),
    );
  }
  return { ...shape, box };
}

export function draw(
  pen: CanvasRenderingContext2D,
  shapes: Placed[],
  camera: Camera,
  [width, height]: Point,
): void {
  const { x, y, scale } = camera;
  const margin = RING_PX / scale;
  const visible = shapes.filter(
    ({ box }) =>
      box[2] > x - margin &&
      box[3] > y - margin &&
      box[0] < x + width / scale + margin &&
      box[1] < y + height / scale + margin,
  );
  const crowded = visible.length > CROWD;
  pen.clearRect(0, 0, width, height);
  for (const { figure, box, colour, bold } of visible) {
    const [left, top] = [(box[0] - x) * scale, (box[1] - y) * scale];
    const extent = Math.max(box[2] - box[0], box[3] - box[1]) * scale;
    if (crowded && extent < RING_PX && !bold) {
      pen.fillStyle = colour;
      pen.fillRect(left - 2, top - 2, 4, 4);
      continue;
    }
    pen.beginPath();
    if (extent < 4) pen.arc(left, top, bold ? 2 * RING_PX : RING_PX, 0, 2 * Math.PI);
    for (const ring of extent < 4 ? [] : [figure.points, ...(figure.holes ?? [])]) {
      for (const [index, [px, py]] of ring.entries())
        pen[index ? "lineTo" : "moveTo"]((px - x) * scale, (py - y) * scale);
      if (figure.kind !== "line") pen.closePath();
    }
    for (const [style, thickness] of crowded && !bold
      ? ([[colour, 1]] as const)
      : ([
          ["#000a", bold ? 6 : 4],
          [colour, bold ? 3.5 : 2],
        ] as const)) {
      pen.strokeStyle = style;
      pen.lineWidth = thickness;
      pen.stroke();
    }
  }
}

/** The smallest shape under a point. */
export function hit(shapes: Placed[], [x, y]: Point, scale: number): Placed | undefined {
  const reach = RING_PX / scale;
  const area = ({ box }: Placed) => (box[2] - box[0]) * (box[3] - box[1]);
  return shapes
    .filter(
      ({ box }) =>
        x > box[0] - reach && y > box[1] - reach && x < box[2] + reach && y < box[3] + reach,
    )
    .sort((a, b) => area(a) - area(b))[0];
}
