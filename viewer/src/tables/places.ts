/* What a row says of who and when: as a filter, and as a place on the timeline. */
import type { Overview, Track } from "../api";
import type { State } from "../state";
import { NO_SPOT } from "../timeline/spot";
import { around } from "../timeline/viewport";
import { asNumber, type Fields } from "./fields";

/** The time of a single case, such as one wait. A process's life is not one. */
export function timeOf(fields: Fields): { from: number; to: number } | undefined {
	const from = asNumber(fields.from_ns ?? fields.time_ns);
	if (from === undefined) return undefined;
	return { from, to: asNumber(fields.to_ns) ?? from + (asNumber(fields.total_ns) ?? 0) };
}

/** Leaves only the row's thread, process or CPU, and its time. */
export function filterFor(view: string, fields: Fields): State {
	const [tid, pid, cpu] = [fields.tid, fields.pid, fields.cpu].map(asNumber);
	const time = timeOf(fields);

	if (view === "processes" && pid !== undefined) return { pid: [pid], tid: undefined };
	if (view === "cpus" && cpu !== undefined) return { cpu: [cpu] };
	return {
		...(tid !== undefined && { tid: [tid], pid: undefined }),
		// A call's event is at its very end, which a range leaves out.
		...(time && time.to > time.from && { from: time.from, to: time.to + 1 }),
	};
}

function findTrack({ tracks }: Overview, view: string, fields: Fields): Track | undefined {
	const began = asNumber(fields.from_ns ?? fields.start_ns) ?? Infinity;
	const find = (kind: Track["kind"], passes: (track: Track) => boolean) => {
		const all = tracks.filter((track) => track.kind === kind && passes(track));
		// Ids are used again.
		return all.findLast((track) => (track.from_ns ?? 0) <= began) ?? all[0];
	};

	if (view === "processes") return find("process", ({ pid }) => pid === fields.pid);
	if (view === "cpus") return find("cpu", ({ cpu }) => cpu === fields.cpu);
	if (view === "heap-timeline") return find("heap", () => true);
	if (fields.kind === "counter") return find("counter", ({ name }) => name === fields.name);

	const thread = find("thread", ({ tid }) => tid === fields.tid);
	const isMarker = view === "markers" || fields.type === "marker";
	return (
		(isMarker ? find("markers", ({ parent }) => parent === thread?.id) : undefined) ?? thread
	);
}

/** Points out a row's track and time, if it has either. */
export function placeOf(overview: Overview, view: string, fields: Fields): State | undefined {
	const track = findTrack(overview, view, fields);
	const time = timeOf(fields);
	const { from, to } = time ?? {
		from: track?.from_ns ?? 0,
		to: track?.to_ns ?? overview.duration_ns,
	};

	if (!overview.duration_ns || !(track ?? time)) return undefined;
	return {
		...around(from, to, overview.duration_ns),
		...NO_SPOT,
		spot: track?.id,
		spot_from: time && from,
		spot_to: time && Math.max(to, from + 1),
	};
}
