import type { ScaleLinear } from "d3-scale";

import type { Series, Viewport } from "../api";
import type { Palette } from "../theme";
import type { Pen } from "../ui/Canvas";
import type { Size } from "../ui/useSize";
import type { RowFinder, TrackRow } from "./rows";
import type { Range } from "./viewport";

/** From a time to a place on the canvas. */
export type TimeScale = ScaleLinear<number, number>;

/** The stretch of time and the rows that are on screen. */
export interface Stage extends Size {
	view: Range;
	x: TimeScale;
	/** With a few above and below. Pinned ones come first. */
	rows: TrackRow[];
	rowOf: RowFinder;
	/** Where a row is on the canvas, which may be off it. */
	topOf: (row: TrackRow) => number;
}

export interface Scene extends Stage {
	pen: Pen;
	palette: Palette;
}

export function decode(series: Series | undefined): Uint8Array {
	const text = atob(series ?? "");
	const bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
	return bytes;
}

/**
 * Fills each column from `low` to `high`, in pixels above `bottom`. Until an answer comes for the
 * present viewport, the columns of the last one are stretched to fit.
 */
export function fillColumns(
	{ pen, x }: Scene,
	asked: Viewport,
	bottom: number,
	low: (column: number) => number,
	high: (column: number) => number,
): void {
	const left = x(asked.from);
	const step = (x(asked.to) - left) / asked.width;

	pen.beginPath();
	for (let start = 0, end = 1; start < asked.width; start = end++) {
		const [from, to] = [low(start), high(start)];
		while (end < asked.width && low(end) === from && high(end) === to) end++;
		if (to > from) pen.rect(left + start * step, bottom - to, (end - start) * step, to - from);
	}
	pen.fill();
}

/** Far off the canvas, coordinates lose their precision. */
export function extentOf({ x, width }: Scene, from: number, to: number): [number, number] {
	const near = (ns: number) => Math.max(-2, Math.min(width + 2, x(ns)));
	return [near(from), near(to)];
}
