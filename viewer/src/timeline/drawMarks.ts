/* What lies over the lanes: the critical path, matches, and the way to a waker. */
import type { CriticalPath, Point, Series, Viewport } from "../api";
import { MARGIN_PX } from "./drawLane";
import type { TrackRow } from "./rows";
import { decode, extentOf, fillColumns, type Scene } from "./scene";

const DIMMING = 0.66;
const ARROW_PX = 6;
const UNDERLINE_PX = 3;
/** Closer than this, the hops of a path would only blacken the lanes. */
const MIN_HOP_GAP_PX = 6;

const middleOf = (scene: Scene, row: TrackRow) => scene.topOf(row) + row.height / 2;

/** Fades a row but for the stretches that are kept, which come in order, and underlines those. */
function lightUp(scene: Scene, row: TrackRow, kept: [number, number][], colour: string): void {
	const { pen, palette, width } = scene;
	const top = scene.topOf(row);
	let left = 0;

	pen.globalAlpha = DIMMING;
	pen.fillStyle = palette.background;
	for (const [from, to] of [...kept, [width, width] as const]) {
		if (from > left) pen.fillRect(left, top, from - left, row.height);
		left = Math.max(left, to);
	}
	pen.globalAlpha = 1;
	pen.fillStyle = colour;
	for (const [from, to] of kept)
		pen.fillRect(
			from,
			top + row.height - UNDERLINE_PX,
			Math.max(1, to - from),
			UNDERLINE_PX - 1,
		);
}

export function drawPathOnRow(scene: Scene, row: TrackRow, { steps }: CriticalPath) {
	const own = steps.filter(({ track }) => scene.rowOf(track) === row);
	const kept = own.map(({ from_ns, to_ns }) => extentOf(scene, from_ns, to_ns));
	lightUp(scene, row, kept, scene.palette.text);
}

export function drawPathHops(scene: Scene, { steps }: CriticalPath): void {
	const { pen, palette, x, rowOf } = scene;
	const lineOf = (row: TrackRow) => scene.topOf(row) + row.height - UNDERLINE_PX + 1;

	pen.fillStyle = palette.text;
	steps.forEach((step, index) => {
		const before = steps[index - 1];
		const [from, to] = [before && rowOf(before.track), rowOf(step.track)];
		if (!before || !from || !to || x(step.to_ns) - x(before.from_ns) < 2 * MIN_HOP_GAP_PX)
			return;
		pen.fillRect(Math.round(x(step.from_ns)), lineOf(from), 1, lineOf(to) - lineOf(from));
	});
}

export function drawMatches(
	scene: Scene,
	row: TrackRow,
	series: Series | undefined,
	asked: Viewport,
	fadesRest: boolean,
) {
	const { pen, palette } = scene;
	const hits = decode(series);
	const bottom = scene.topOf(row) + row.height;

	pen.globalAlpha = fadesRest ? DIMMING : 0;
	pen.fillStyle = palette.background;
	fillColumns(
		scene,
		asked,
		bottom,
		() => 0,
		(column) => (hits[column] ? 0 : row.height),
	);
	pen.globalAlpha = 1;
	pen.fillStyle = palette.lit;
	fillColumns(
		scene,
		asked,
		bottom,
		() => 0,
		(column) => (hits[column] ? UNDERLINE_PX + 1 : 0),
	);
}

/** The very time that is pointed out, which may be a small part of what lies there. */
export function drawSpot(scene: Scene, row: TrackRow, from: number, to: number): void {
	const [left, right] = extentOf(scene, from, to);

	scene.pen.fillStyle = scene.palette.lit;
	for (const edge of [left, right]) scene.pen.fillRect(edge - 1, scene.topOf(row), 2, row.height);
}

/** From where the wait ended to where its waker acted. */
function drawArrow(scene: Scene, fromX: number, fromY: number, toX: number, toY: number): void {
	const { pen, palette } = scene;
	const angle = Math.atan2(toY - fromY, toX - fromX);
	const barb = (turn: number) =>
		pen.lineTo(
			toX - ARROW_PX * Math.cos(angle + turn),
			toY - ARROW_PX * Math.sin(angle + turn),
		);

	pen.beginPath();
	pen.arc(fromX, fromY, 1.5, 0, 2 * Math.PI);
	pen.moveTo(fromX, fromY);
	pen.lineTo(toX, toY);
	barb(0.5);
	barb(-0.5);
	pen.lineTo(toX, toY);
	pen.lineJoin = "round";
	for (const [colour, width] of [
		[palette.background, 4],
		[palette.text, 2],
	] as const) {
		pen.strokeStyle = colour;
		pen.lineWidth = width;
		pen.stroke();
	}
}

export function drawPoint(scene: Scene, row: TrackRow, point: Point): void {
	const { pen, palette } = scene;
	const [left, right] = extentOf(scene, point.from_ns, point.to_ns);
	const waker = point.waker?.track ? scene.rowOf(point.waker.track) : undefined;

	pen.strokeStyle = palette.text;
	pen.lineWidth = 1.5;
	pen.strokeRect(
		left,
		scene.topOf(row) + MARGIN_PX - 1,
		right - left,
		row.height - 2 * MARGIN_PX + 2,
	);
	if (!waker || !point.waker) return;

	const [woken, acted] = extentOf(
		scene,
		point.wait ? point.to_ns : point.from_ns,
		point.waker.time_ns,
	);
	drawArrow(scene, woken, middleOf(scene, row), acted, middleOf(scene, waker));
}
