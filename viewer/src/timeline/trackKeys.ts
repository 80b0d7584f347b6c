import type { Point } from "../api";
import type { Session } from "../session";
import type { State } from "../state";
import type { Keys } from "../ui/keys";
import type { TrackRow } from "./rows";
import { spotAt, toWaker } from "./spot";
import { trackActions } from "./TrackLabel";
import { viewOf } from "./viewport";

/** What keys do among the tracks, from the row and the point that are pointed out, if any. */
export function trackKeys(session: Session, rows: TrackRow[], row?: TrackRow, point?: Point): Keys {
	const { overview, state, go } = session;
	const adjust = (change: State | undefined) => () => change && go(change, "adjustment");
	const index = row ? rows.indexOf(row) : -1;
	const toRow = (other?: TrackRow) => adjust(other && { spot: other.track.id });
	const moves = { ArrowUp: toRow(rows[index - 1]), ArrowDown: toRow(rows[index + 1]) };
	if (!row) return moves;

	const { select, flip, pin, hide } = trackActions(session, row);
	const view = viewOf(state, overview.duration_ns);
	const start = Math.max(view.from, row.track.from_ns ?? 0);
	const end = Math.min(view.to, row.track.to_ns ?? Infinity);
	const toTime = (ns: number) => adjust(spotAt(session, row.track.id, ns));

	return {
		...moves,
		ArrowLeft: toTime((point?.from_ns ?? end) - 1),
		ArrowRight: toTime(point ? Math.max(point.to_ns, point.from_ns + 1) : start),
		g: adjust(point && toWaker(session, point)),
		" ": () => select(true),
		Enter: flip,
		p: pin,
		h: hide,
	};
}
