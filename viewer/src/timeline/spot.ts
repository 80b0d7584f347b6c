/* The place on the timeline whose details stay on screen. */
import type { Point, Track } from "../api";
import { type Result, useQuery } from "../query";
import { type Session, useSession } from "../session";
import type { State } from "../state";
import { type Lead, leadsAmong } from "../ui/Leads";
import { findView, openView } from "../views";
import { around, including, viewOf } from "./viewport";

export const NO_SPOT: State = {
	spot: undefined,
	spot_from: undefined,
	spot_to: undefined,
	spot_depth: undefined,
};

export function useSpot(): Result<"point"> {
	const {
		spot: track,
		spot_from: from,
		spot_to: to,
		spot_depth: depth,
		native,
	} = useSession().state;
	const hasTime = track && from !== undefined && to !== undefined;
	return useQuery("point", hasTime ? { track, from, to, depth, native } : null);
}

/** The nanosecond that starts at `time`. */
export function spotAt({ overview, state }: Session, spot: string, time: number): State {
	const duration = overview.duration_ns;
	const from = Math.max(0, Math.min(duration - 1, time));
	const view = including(viewOf(state, duration), { from, to: from + 1 }, duration);
	return { ...view, ...NO_SPOT, spot, spot_from: from, spot_to: from + 1 };
}

export function toWaker(session: Session, { waker }: Point): State | undefined {
	return waker?.track ? spotAt(session, waker.track, waker.time_ns - 1) : undefined;
}

export function pointLeads(session: Session, track: Track, point: Point): Lead[] {
	const { overview, state } = session;
	const { from_ns: from, to_ns: to } = point;
	const explains = track.tid !== undefined && !findView(overview, "why")?.missing;
	return leadsAmong({
		"Go to waker": toWaker(session, point),
		Zoom: around(from, to, overview.duration_ns),
		Select: to > from && { from, to },
		Why: to > from &&
			explains && {
				...openView(state, "why"),
				...NO_SPOT,
				...{ from, to, pid: undefined, tid: [track.tid ?? 0] },
			},
	});
}
