/* The rows on screen: their names, their lanes, and what the pointer finds there. */
import { useState } from "preact/hooks";

import type { CriticalPath, Match, Point } from "../api";
import { capitalised } from "../format";
import { type Result, useQuery } from "../query";
import { findMeasure, type Session, useSession } from "../session";
import { ProgressBar } from "../ui/Awaited";
import { Canvas, type Pen } from "../ui/Canvas";
import { Notice } from "../ui/controls";
import { Tooltip } from "../ui/Tooltip";
import type { Size } from "../ui/useSize";
import { presentView } from "../views";
import { describePeak, drawLane } from "./drawLane";
import {
	drawMatches,
	drawPathHops,
	drawPathOnRow,
	drawPoint,
	drawSpot,
	type RowFinder,
} from "./drawMarks";
import { PointFacts } from "./PointFacts";
import type { TrackRow } from "./rows";
import { ticksOf } from "./Ruler";
import type { Scene, TimeScale } from "./scene";
import { NO_SPOT } from "./spot";
import { type Pointer, Surface } from "./Surface";
import { TrackLabel } from "./TrackLabel";
import { around, type Range } from "./viewport";

/** Rows this near the screen are asked for too, so that scrolling finds them drawn. */
const MARGIN_PX = 100;
/** The kinds of track that fade where something is lit. */
const FADING = ["total", "cpu", "process", "thread"];

/** What a row asked to have lit up, or else the functions being searched for. */
function matchOf({ overview, state }: Session): Match | undefined {
	const { lit, lit_on, lit_function, search, on, native } = state;
	if (lit) return { measure: lit, on: lit_on, function: lit_function, native };
	if (!search || !["flame", "tree", "functions"].includes(presentView(overview, state)))
		return undefined;
	return { measure: findMeasure(overview, state.measure).name, on, search, native };
}

/** A point that has something to show, with its row. */
export function foundAt({ latest }: Result<"point">, rowOf: RowFinder) {
	const row = latest && rowOf(latest.asked.track);
	return row && latest.answer.title !== null ? { row, point: latest.answer } : undefined;
}

interface Props extends Size {
	rows: TrackRow[];
	rowOf: RowFinder;
	scrollTop: number;
	view: Range;
	x: TimeScale;
	path?: CriticalPath;
	spot?: { row: TrackRow; point: Point };
	onAnchor: (share: number) => void;
}

export function Lanes({
	rows,
	rowOf,
	scrollTop,
	view,
	x,
	width,
	height,
	path,
	spot,
	onAnchor,
}: Props) {
	const session = useSession();
	const { overview, state, go, palette } = session;
	const [pointer, setPointer] = useState<Pointer>();

	const topOf = (row: TrackRow) => row.top - (row.isPinned ? 0 : scrollTop);
	const near = rows.filter((row) => topOf(row) > -MARGIN_PX && topOf(row) < height + MARGIN_PX);
	const rowAt = (y: number) => near.find((row) => y >= topOf(row) && y < topOf(row) + row.height);
	const columnAt = (at: number) => {
		const from = Math.max(0, Math.floor(x.invert(Math.floor(at))));
		return { from, to: Math.max(from + 1, Math.floor(x.invert(Math.floor(at) + 1))) };
	};

	const viewport =
		width > 0 && near.length
			? { ...view, width, tracks: near.map((row) => row.track.id) }
			: null;
	const match = matchOf(session);
	const timeline = useQuery("timeline", viewport);
	const matches = useQuery("matches", viewport && match ? { ...viewport, ...match } : null);
	const track = pointer && rowAt(pointer.y)?.track.id;
	const hovered = foundAt(
		useQuery("point", track ? { track, ...columnAt(pointer.x), native: state.native } : null),
		rowOf,
	);

	const drawRow = (scene: Scene, row: TrackRow) => {
		const { pen } = scene;
		const { id, kind } = row.track;
		const lane = timeline.latest?.answer.lanes[id];

		pen.fillStyle = palette.background;
		pen.fillRect(0, topOf(row), width, row.height);
		pen.fillStyle = palette.line;
		for (const ns of ticksOf(x, width))
			pen.fillRect(Math.round(x(ns)), topOf(row), 1, row.height);
		if (!row.level) pen.fillRect(0, topOf(row), width, 1);
		if (timeline.latest && lane) drawLane(scene, row, lane, timeline.latest.asked);
		if (matches.latest && FADING.includes(kind))
			drawMatches(scene, row, matches.latest.answer.lanes[id], matches.latest.asked);
		if (path && FADING.includes(kind)) drawPathOnRow(scene, row, path, rowOf);
	};
	const draw = (pen: Pen) => {
		const scene = { pen, palette, x, width, topOf };
		// Pinned rows come first, and lie over the others.
		for (const row of near.toReversed()) drawRow(scene, row);
		if (path) drawPathHops(scene, path, rowOf);
		for (const found of [spot, hovered])
			if (found) drawPoint(scene, found.row, found.point, rowOf);
		if (spot) drawSpot(scene, spot.row, state.spot_from ?? 0, state.spot_to ?? 0);
	};

	const onHover = (place: Pointer | undefined) => {
		setPointer(place);
		onAnchor(place ? place.x / width : 0.5);
	};
	const onClick = (at: number, y: number) => {
		const { from, to } = columnAt(at);
		const id = rowAt(y)?.track.id;
		go(id ? { spot: id, spot_from: from, spot_to: to } : NO_SPOT, "adjustment");
	};
	const onOpen = () =>
		hovered && go(around(hovered.point.from_ns, hovered.point.to_ns, overview.duration_ns));
	const error = timeline.error ?? matches.error;

	return (
		<div class="lanes" style={{ height }} aria-busy={timeline.isStale || matches.isStale}>
			<div class="labels">
				{near.map((row) => (
					<TrackLabel
						key={row.track.id}
						row={row}
						top={topOf(row)}
						note={describePeak(row, timeline.latest?.answer.lanes[row.track.id])}
					/>
				))}
			</div>
			<Surface {...{ view, x, width, onHover, onClick, onOpen }}>
				<Canvas width={width} height={height} draw={draw} />
				{(timeline.isStale || matches.isStale) && <ProgressBar key={timeline.latest} />}
				{error && <Notice>{capitalised(error)}</Notice>}
				{!rows.length && <Notice>No track matches.</Notice>}
			</Surface>
			{pointer && hovered && (
				<Tooltip
					x={pointer.clientX}
					y={pointer.clientY}
					side={hovered.point.wait ? "left" : "right"}
				>
					<PointFacts name={hovered.row.name} point={hovered.point} isBrief />
				</Tooltip>
			)}
		</div>
	);
}
