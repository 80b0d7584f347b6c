/* The rows on screen: their names and their lanes. */
import type { CriticalPath, Match } from "../api";
import { asSentence } from "../format";
import { useQuery } from "../query";
import { findMeasure, type Session, useSession } from "../session";
import { ProgressBar } from "../ui/Awaited";
import { Canvas, type Pen } from "../ui/Canvas";
import { Notice } from "../ui/controls";
import { presentView } from "../views";
import { describePeak, drawLane } from "./drawLane";
import { drawMatches, drawPathHops, drawPathOnRow } from "./drawMarks";
import { type Found, Probe } from "./Probe";
import type { TrackRow } from "./rows";
import { ticksOf } from "./Ruler";
import type { Scene, Stage } from "./scene";
import { TrackLabel } from "./TrackLabel";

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

interface Props {
	stage: Stage;
	path?: CriticalPath;
	spot?: Found;
	onAnchor: (share: number) => void;
}

export function Lanes({ stage, path, spot, onAnchor }: Props) {
	const session = useSession();
	const { palette } = session;
	const { rows, topOf, view, x, width, height } = stage;
	const tracks = rows.map((row) => row.track.id);
	const viewport = width > 0 && tracks.length ? { ...view, width, tracks } : null;
	const match = matchOf(session);
	const timeline = useQuery("timeline", viewport);
	const matches = useQuery("matches", viewport && match ? { ...viewport, ...match } : null);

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
		if (!FADING.includes(kind)) return;
		if (path) drawPathOnRow(scene, row, path);
		// Faded twice, a lane could not be read.
		if (matches.latest)
			drawMatches(scene, row, matches.latest.answer.lanes[id], matches.latest.asked, !path);
	};
	const draw = (pen: Pen) => {
		const scene = { ...stage, pen, palette };
		// Pinned rows come first, and lie over the others.
		for (const row of rows.toReversed()) drawRow(scene, row);
		if (path) drawPathHops(scene, path);
	};
	const error = timeline.error ?? matches.error;

	return (
		<div class="lanes" style={{ height }} aria-busy={timeline.isStale || matches.isStale}>
			<div class="labels">
				{rows.map((row) => (
					<TrackLabel
						key={row.track.id}
						row={row}
						top={topOf(row)}
						note={describePeak(row, timeline.latest?.answer.lanes[row.track.id])}
					/>
				))}
			</div>
			<Probe {...{ stage, spot, onAnchor }}>
				<Canvas width={width} height={height} draw={draw} />
				{(timeline.isStale || matches.isStale) && <ProgressBar key={timeline.latest} />}
				{error && <Notice>{asSentence(error)}</Notice>}
				{!rows.length && <Notice>No track matches.</Notice>}
			</Probe>
		</div>
	);
}
