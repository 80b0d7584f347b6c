/* The stretch of time on screen. */
import type { State } from "../state";

export interface Range {
	from: number;
	to: number;
}

/** A column is at least a nanosecond on any screen. */
const MIN_LENGTH_NS = 5000;
/** Room for the neighbours of an instant. */
const INSTANT_MARGIN_NS = 200_000;

function within(from: number, length: number, duration: number): Range {
	const kept = Math.round(Math.min(duration, Math.max(length, MIN_LENGTH_NS)));
	const start = Math.round(Math.max(0, Math.min(from, duration - kept)));
	return { from: start, to: start + kept };
}

export function viewOf({ view_from = 0, view_to }: State, duration: number): Range {
	return within(view_from, (view_to ?? duration) - view_from, duration);
}

function showing(from: number, length: number, duration: number): State {
	const view = within(from, length, duration);
	const isAll = view.to - view.from === duration;
	return { view_from: isAll ? undefined : view.from, view_to: isAll ? undefined : view.to };
}

export function panned({ from, to }: Range, byNs: number, duration: number): State {
	return showing(from + byNs, to - from, duration);
}

/** The time at `anchor`, a share of the width, stays where it is. */
export function zoomed(
	{ from, to }: Range,
	factor: number,
	anchor: number,
	duration: number,
): State {
	const length = Math.max((to - from) * factor, MIN_LENGTH_NS);
	return showing(from + (to - from - length) * anchor, length, duration);
}

/** A stretch, with a margin on each side. */
export function around(from: number, to: number, duration: number): State {
	const margin = to > from ? Math.max((to - from) / 4, MIN_LENGTH_NS / 2) : INSTANT_MARGIN_NS;
	return showing(from - margin, to - from + 2 * margin, duration);
}

/** Pans only if no part of the stretch is on screen. */
export function including(view: Range, { from, to }: Range, duration: number): State {
	if (to > view.from && from < view.to) return {};
	const nearest = from >= view.to ? from : to;
	return panned(view, nearest - (view.from + view.to) / 2, duration);
}
