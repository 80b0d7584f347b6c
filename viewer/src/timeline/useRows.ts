import { useMemo } from "preact/hooks";

import type { CriticalPath } from "../api";
import { useSession } from "../session";
import type { State } from "../state";
import { type Branch, growBranches, listRows, type RowFinder, type TrackRow } from "./rows";
import { isSelected } from "./selection";
import type { Range } from "./viewport";

export interface Arrangement {
	order: string;
	show: string;
}

/** Of many processes, most would be empty rows. A path reads best in the order of time. */
export function arrangementOf({ order, show }: State, isMany: boolean): Arrangement {
	return {
		order: order ?? (isMany && show !== "path" ? "busiest" : "start"),
		show: show ?? (isMany ? "alive" : "all"),
	};
}

/** The rows that the user's choices leave, and a way to find a track among them. */
export function useRows(
	{ order, show }: Arrangement,
	view: Range,
	path?: CriticalPath,
): [TrackRow[], RowFinder] {
	const { overview, state } = useSession();
	const { tracks, pinned, hidden, flipped, spot, pid, tid, cpu } = state;
	const branches = useMemo(() => growBranches(overview.tracks, order), [overview, order]);
	const known = useMemo(() => new Map(overview.tracks.map((t) => [t.id, t])), [overview]);
	// Unless they matter, a zoom must not list thousands of tracks again.
	const { from, to } = show === "alive" ? view : { from: 0, to: Infinity };
	const steps = show === "path" ? path?.steps : undefined;

	return useMemo(() => {
		const onPath = new Set(steps?.map((step) => step.track));
		const passes = ({ track: own }: Branch) => {
			const track = (own.kind === "markers" ? known.get(own.parent ?? "") : undefined) ?? own;
			if (show === "selected") return isSelected(track, { pid, tid, cpu });
			if (steps) return onPath.has(track.id);
			return (track.from_ns ?? 0) <= to && (track.to_ns ?? Infinity) >= from;
		};
		const rows = listRows(branches, { tracks, pinned, hidden, flipped, spot }, passes);
		const byId = new Map(rows.flatMap((row) => row.ids.map((id) => [id, row])));
		const rowOf = (id: string) => {
			const parent = byId.get(known.get(id)?.parent ?? "");
			return byId.get(id) ?? (parent?.isOpen === false ? parent : undefined);
		};
		return [rows, rowOf];
	}, [
		branches,
		known,
		show,
		tracks,
		pinned,
		hidden,
		flipped,
		spot,
		pid,
		tid,
		cpu,
		from,
		to,
		steps,
	]);
}
