/** The camera's picture, with the marks in it, the way to the next, and the holder's pointer. */

import { useEffect, useRef } from "preact/hooks";
import type { Api, Point } from "../api";
import { colourOf, length } from "../format";
import { attempt } from "../shell/notices";
import { centre, isHolder, mayDrive } from "./actions";
import { point, watch } from "./live";

export function LiveView({ scene }: { scene: Api["Scene"] }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [width, height] = scene.frame_size ?? [1024, 768];
  const { inside = [], next_mark, following } = scene.whereabouts ?? {};
  const movable = mayDrive() && !!scene.status?.travel_um;
  const unit = width / 1000;

  useEffect(
    () =>
      watch((frame) => {
        const screen = canvas.current;
        if (!screen) return;
        if (screen.width !== frame.width || screen.height !== frame.height)
          Object.assign(screen, { width: frame.width, height: frame.height });
        screen.getContext("2d")?.drawImage(frame, 0, 0);
      }),
    [],
  );

  function placeOf(event: MouseEvent): Point | null {
    const toFrame = (event.currentTarget as SVGSVGElement).getScreenCTM()?.inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toFrame);
    return x >= 0 && y >= 0 && x <= width && y <= height ? [x / width, y / height] : null;
  }

  const moveTo = attempt((event: MouseEvent) => {
    const place = placeOf(event);
    return place && movable && centre((place[0] - 0.5) * width, (place[1] - 0.5) * height);
  });

  return (
    <div class="picture">
      <canvas ref={canvas} aria-label="Live view" />
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: the arrow keys move the stage too */}
      <svg
        viewBox={`0 0 ${width} ${height}`}
        class={movable ? "aim" : undefined}
        aria-label="Marks in the field"
        onClick={moveTo}
        onPointerMove={(event) => isHolder() && point(placeOf(event))}
        onPointerLeave={() => isHolder() && point(null)}
      >
        <path
          class="reticle"
          d={`M${width / 2} ${height / 2}m${-22 * unit} 0h${12 * unit}m${20 * unit} 0h${12 * unit}M${width / 2} ${height / 2}m0 ${-22 * unit}v${12 * unit}m0 ${20 * unit}v${12 * unit}`}
        />
        {inside.map(({ mark, figure }) => {
          const [x, y] = figure.points[0] ?? [0, 0];
          const Shape = figure.kind === "line" ? "polyline" : "polygon";
          return (
            <g key={mark.id} class="mark" stroke={colourOf(mark.label)}>
              {figure.kind === "point" ? (
                <circle cx={x} cy={y} r={42 * unit} />
              ) : (
                <Shape points={figure.points.join(" ")} />
              )}
              <text x={x} y={y - (figure.kind === "point" ? 50 : 8) * unit} font-size={15 * unit}>
                {(mark.label || mark.description).slice(0, 40)}
              </text>
            </g>
          );
        })}
        {following && next_mark && <Arrow far={next_mark} width={width} height={height} />}
        {scene.pointer && !isHolder() && (
          <g
            class="pointer"
            transform={`translate(${scene.pointer[0] * width} ${scene.pointer[1] * height}) scale(${unit})`}
          >
            <path d="M0 0l22 9-9 4-4 9z" />
            <text x="24" y="32" font-size="16">
              {scene.holder}
            </text>
          </g>
        )}
      </svg>
      {(scene.trouble || !scene.frame_size) && (
        <p class="cover">{scene.trouble ?? "Waiting for the camera…"}</p>
      )}
    </div>
  );
}

function Arrow({
  far,
  width,
  height,
}: {
  far: Api["MarkElsewhere"];
  width: number;
  height: number;
}) {
  const turn = (far.direction_deg * Math.PI) / 180;
  const at = `${width * (0.5 + 0.4 * Math.cos(turn))} ${height * (0.5 + 0.38 * Math.sin(turn))}`;
  const distance = far.distance_um ? length(far.distance_um) : `${far.distance_px.toFixed(0)} px`;
  return (
    <g class="arrow" transform={`translate(${at}) scale(${width / 1000})`}>
      <path d="M-26-6h28v-12l26 18-26 18v-12h-28z" transform={`rotate(${far.direction_deg})`} />
      <text y="50" font-size="16">
        {far.mark.label ?? "mark"}, {distance}
      </text>
    </g>
  );
}
