import type { Lane, Span, Viewport } from "../api";
import { formatCell } from "../format";
import { drawLabel } from "../ui/Canvas";
import { MARKER_PX, type TrackRow } from "./rows";
import { decode, extentOf, fillColumns, type Scene } from "./scene";

export const MARGIN_PX = 2;
const TICK_PX = 4;
/** From the bottom up. */
export const STATES = ["user", "kernel", "runnable", "unknown", "blocked"] as const;

interface Band {
	top: number;
	height: number;
}

function drawStates(scene: Scene, lane: Lane, asked: Viewport, { top, height }: Band): void {
	let lows = new Float32Array(asked.width);

	for (const state of STATES) {
		if (!lane[state]) continue;
		const shares = decode(lane[state]);
		// A moment's work must show, however far out the view is.
		const least = state === "user" || state === "kernel" ? 1 : 0;
		const highs = lows.map((low, column) => {
			const share = shares[column] ?? 0;
			return Math.min(height, low + (share && Math.max(least, (share * height) / 255)));
		});
		scene.pen.fillStyle = scene.palette[state];
		fillColumns(
			scene,
			asked,
			top + height,
			(i) => lows[i] ?? 0,
			(i) => highs[i] ?? 0,
		);
		lows = highs;
	}
}

function drawSpanLabels(scene: Scene, spans: Span[], { top, height }: Band): void {
	const { pen, palette } = scene;

	for (const { from_ns, to_ns, label, state } of spans) {
		const [left, right] = extentOf(scene, from_ns, to_ns);
		pen.fillStyle = palette.background;
		if (label) pen.fillRect(Math.round(left) - 1, top, 1, height);
		pen.fillStyle = state === "blocked" ? palette.faint : palette.background;
		drawLabel(pen, label, Math.max(0, left), right, top + height / 2 + 0.5);
	}
}

function drawMarkerSpans(scene: Scene, spans: Span[], { top, height }: Band): void {
	const { pen, palette } = scene;

	for (const { from_ns, to_ns, label, depth = 0 } of spans) {
		const [left, right] = extentOf(scene, from_ns, to_ns);
		const y = top + depth * MARKER_PX;
		if (y + MARKER_PX > top + height) continue;
		pen.fillStyle = palette.background;
		pen.fillRect(left, y, right - left, MARKER_PX);
		pen.fillStyle = palette.marker;
		pen.fillRect(left, y, right - left - 1, MARKER_PX - 1);
		pen.fillStyle = palette.text;
		drawLabel(pen, label, Math.max(0, left), right, y + MARKER_PX / 2);
	}
}

export function drawLane(scene: Scene, row: TrackRow, lane: Lane, asked: Viewport): void {
	const { pen, palette } = scene;
	const { kind } = row.track;
	const band = { top: scene.topOf(row) + MARGIN_PX, height: row.height - 2 * MARGIN_PX };
	const levels = decode(lane.level);
	const fillLevels = (colour: string, bottom: number, heightOf: (level: number) => number) => {
		const high = (column: number) => (levels[column] ? heightOf(levels[column]) : 0);
		pen.fillStyle = colour;
		fillColumns(scene, asked, bottom, () => 0, high);
	};

	if (kind === "markers") {
		fillLevels(palette.marker, band.top + MARKER_PX - 1, () => MARKER_PX - 1);
		drawMarkerSpans(scene, lane.spans ?? [], band);
		// Instants and narrow spans must show within wide ones too.
		fillLevels(palette.level, band.top + band.height, () => TICK_PX);
	} else if (lane.level) {
		fillLevels(
			kind === "losses" ? palette.loss : palette.level,
			band.top + band.height,
			(level) => Math.max(1, (level * band.height) / 255),
		);
	} else {
		drawStates(scene, lane, asked, band);
		drawSpanLabels(scene, lane.spans ?? [], band);
	}
}

/** What the top of a lane stands for, where that is not plain. */
export function describePeak({ track }: TrackRow, lane: Lane | undefined): string {
	if (lane?.peak === undefined) return "";
	if (track.kind === "heap") return `peak ${formatCell("bytes", lane.peak)}`;
	if (track.kind === "counter" || track.kind === "total")
		return `peak ${formatCell("count", lane.peak)}`;
	return "";
}
