/* Which tracks are listed, in what order, and where. */
import type { Track } from "../api";
import type { State } from "../state";

export const ROW_PX = 20;
export const MARKER_PX = 15;
const MAX_MARKER_LEVELS = 4;
/** More CPUs than this start out folded. */
const FEW_CPUS = 4;
const FEW_PROCESSES = 8;

export interface Branch {
	/** What is drawn: a process with one thread is shown as that thread. */
	track: Track;
	name: string;
	/** The track, and the process that it stands for. */
	ids: string[];
	children: Branch[];
}

export interface TrackRow extends Branch {
	level: number;
	/** Undefined without children. */
	isOpen?: boolean;
	isPinned: boolean;
	/** From the top of the list, where the pinned rows come first. */
	top: number;
	height: number;
}

/** The row that shows a track, or that holds it folded up. */
export type RowFinder = (track: string) => TrackRow | undefined;

const KIND_ORDER = [
	"losses",
	"total",
	"cpu",
	"io",
	"counter",
	"heap",
	"markers",
	"process",
	"thread",
];

export const hasManyProcesses = (tracks: Track[]) =>
	tracks.filter(({ kind }) => kind === "process").length > FEW_PROCESSES;

export function growBranches(tracks: Track[], order: string): Branch[] {
	const total = tracks.find(({ kind }) => kind === "total")?.id ?? null;
	const byParent = new Map<string | null, Track[]>();
	const sorted = tracks.toSorted(
		(a, b) =>
			KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind) ||
			(order === "busiest" ? (b.cpu_ns ?? 0) - (a.cpu_ns ?? 0) : 0) ||
			(a.from_ns ?? 0) - (b.from_ns ?? 0),
	);
	for (const track of sorted) {
		const parent = track.kind === "cpu" ? total : track.parent;
		if (!byParent.get(parent)?.push(track)) byParent.set(parent, [track]);
	}

	const grow = (track: Track): Branch => {
		const children = (byParent.get(track.id) ?? []).map(grow);
		const name = track.kind === "io" ? `I/O ${track.name}` : track.name;
		const [thread, second] = children.filter((child) => child.track.kind === "thread");
		if (!thread || second) return { track, name, ids: [track.id], children };
		return {
			track: thread.track,
			name: track.name.startsWith(thread.name)
				? track.name
				: `${track.name} (${thread.name})`,
			ids: [thread.track.id, track.id],
			children: [...thread.children, ...children.filter((child) => child !== thread)],
		};
	};
	return (byParent.get(null) ?? []).map(grow);
}

function heightOf({ kind, depth = 1 }: Track): number {
	const levels = kind === "markers" ? Math.min(depth, MAX_MARKER_LEVELS) : 1;
	return ROW_PX + Math.max(0, levels - 1) * MARKER_PX;
}

function matchesSearch({ name, track }: Branch, search: string): boolean {
	return `${name} ${track.name} ${track.pid ?? ""} ${track.tid ?? ""}`
		.toLowerCase()
		.includes(search.toLowerCase());
}

export type ListState = Pick<State, "tracks" | "pinned" | "hidden" | "flipped" | "spot">;

/**
 * A branch that `passes` is listed with its ancestors, and one that the search finds with its
 * descendants too. The track that is pointed out is always listed.
 */
export function listRows(
	branches: Branch[],
	{ tracks: search = "", pinned = [], hidden = [], flipped = [], spot = "" }: ListState,
	passes: (branch: Branch) => boolean,
): TrackRow[] {
	type Listed = Omit<TrackRow, "top" | "height">;
	const pins: Listed[] = [];

	const list = (
		branch: Branch,
		level: number,
		isFoundAbove: boolean,
		isHiddenAbove: boolean,
	): Listed[] => {
		const { id, kind } = branch.track;
		const isFound = isFoundAbove || matchesSearch(branch, search);
		const isHidden = isHiddenAbove || hidden.includes(id);
		const below = branch.children.flatMap((child) => list(child, level + 1, isFound, isHidden));
		const isWanted = branch.ids.includes(spot) || (!isHidden && isFound && passes(branch));
		const startsOpen = kind !== "total" || branch.children.length <= FEW_CPUS;
		const isOpen =
			startsOpen !== flipped.includes(id) ||
			!isFound ||
			below.some((row) => row.ids.includes(spot));

		if (pinned.includes(id)) {
			pins.push({ ...branch, level: 0, isPinned: true });
			return below;
		}
		if (!isWanted && !below.length) return [];
		const row = {
			...branch,
			level,
			isPinned: false,
			isOpen: below.length ? isOpen : undefined,
		};
		return isOpen ? [row, ...below] : [row];
	};

	const rest = branches.flatMap((branch) => list(branch, 0, false, false));
	pins.sort((a, b) => pinned.indexOf(a.track.id) - pinned.indexOf(b.track.id));

	let top = 0;
	return [...pins, ...rest].map((row) => {
		const height = heightOf(row.track);
		top += height;
		return { ...row, top: top - height, height };
	});
}

export const bottomOf = (row: TrackRow | undefined) => (row ? row.top + row.height : 0);
