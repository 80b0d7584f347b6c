/* Where a row leads: to its stacks, to its place on the timeline, and to related views. */
import type { Overview } from "../api";
import { findMeasure, type Session } from "../session";
import type { State } from "../state";
import { around } from "../timeline/viewport";
import { findView, isStackView, openView } from "../views";
import { asNumber, asText, type Fields } from "./fields";

export interface Lead {
	title: string;
	change: State;
}

interface Topic {
	/** What its stacks are weighed by: the first of these that was recorded. */
	measures: string[];
	/** The key that names what the row is about. */
	on?: string;
	event?: string;
}

const FILES = { measures: ["file-time"], on: "path", event: "filesystem" };
const IO = { measures: ["io-time"], on: "device", event: "io" };
const HEAP = { measures: ["alloc-bytes"] };

/** By view, or by type of event. */
const TOPICS: Record<string, Topic | undefined> = {
	why: { measures: ["critical"] },
	waits: { measures: ["blocked"], on: "name" },
	stalls: { measures: ["wall"] },
	threads: { measures: ["wall"] },
	syscalls: { measures: ["syscall-time"], on: "name", event: "syscall" },
	files: FILES,
	"files-tree": FILES,
	io: IO,
	"io-threads": IO,
	faults: { measures: ["faults"] },
	"faults-mappings": { measures: ["faults"], on: "mapping", event: "page_fault" },
	kmalloc: { measures: ["kmalloc-bytes"] },
	heap: HEAP,
	"heap-timeline": HEAP,
	markers: { measures: ["wall"], event: "marker" },
};

/** What a row says of who and when. */
function extentOf(view: string, fields: Fields) {
	const one = (value: unknown) => (typeof value === "number" ? [value] : undefined);
	const tid = one(fields.tid);
	const from = asNumber(fields.from_ns ?? fields.start_ns ?? fields.time_ns);
	const length = asNumber(fields.duration_ns ?? fields.total_ns);

	return {
		tid,
		pid: view === "processes" ? one(fields.pid) : undefined,
		cpu: view === "cpus" ? one(fields.cpu) : undefined,
		from,
		to: asNumber(fields.to_ns) ?? (from === undefined ? undefined : from + (length ?? 0)),
	};
}

type Extent = ReturnType<typeof extentOf>;

function findTrack({ tracks }: Overview, { tid, pid, cpu, from }: Extent, isMarker: boolean) {
	const candidates = tracks.filter((track) =>
		tid
			? track.kind === "thread" && track.tid === tid[0]
			: pid
				? track.kind === "process" && track.pid === pid[0]
				: track.kind === "cpu" && track.cpu === cpu?.[0],
	);
	// Ids are used again.
	const track = candidates.findLast((t) => (t.from_ns ?? 0) <= (from ?? 0)) ?? candidates[0];
	const markers = tracks.find(({ kind, parent }) => kind === "markers" && parent === track?.id);
	return (isMarker ? markers : undefined) ?? track;
}

/** Points out a row's track and time, if it has either. */
export function placeOf({ overview }: Session, view: string, fields: Fields): State | undefined {
	const extent = extentOf(view, fields);
	const { from, to } = extent;
	const track = findTrack(overview, extent, view === "markers" || fields.type === "marker");
	const hasTime = from !== undefined && to !== undefined;

	if (!overview.duration_ns || !(track ?? hasTime)) return undefined;
	return {
		...(hasTime && around(from, to, overview.duration_ns)),
		spot: track?.id,
		spot_from: view === "processes" ? undefined : from,
		spot_to: view === "processes" || !hasTime ? undefined : Math.max(to, from + 1),
	};
}

function narrowed({ tid, pid, cpu, from, to }: Extent): State {
	return {
		...((tid ?? pid) && { tid, pid }),
		...(cpu && { cpu }),
		...(from !== undefined && to !== undefined && to > from && !pid && { from, to }),
	};
}

/** The first is what Enter does. */
export function listLeads(session: Session, view: string, fields: Fields): Lead[] {
	const { overview, state } = session;
	const topic = TOPICS[view];
	const extent = extentOf(view, fields);
	const name = asText(fields.function);
	const on = topic?.on ? asText(fields[topic.on]) : isStackView(view) ? state.on : undefined;
	const marker = view === "markers" ? asText(fields.name) : undefined;
	const isCase = extent.from !== undefined;
	const inStacks = isStackView(view);
	const recorded = topic?.measures.find((wanted) => !findMeasure(overview, wanted).missing);
	const measure = findMeasure(overview, inStacks ? state.measure : recorded).name;

	const open = (target: string, more: State) => ({ ...openView(state, target), ...more });
	const stacks = {
		measure,
		on,
		// The critical path passes through any thread, so a thread would choose another path.
		...(view !== "why" && narrowed(extent)),
		...(fields.kind === "span" && { marker }),
		...(!inStacks && { focus: undefined }),
	};
	const code = { ...stacks, function: name, module: asText(fields.module) };
	const lit = { lit: measure, lit_on: on, lit_function: name };
	const place = isCase || !name ? placeOf(session, view, fields) : undefined;
	const timeline = place ?? (overview.duration_ns > 0 && (on ?? name) ? lit : undefined);
	const hasStacks = !marker || isCase || fields.kind === "span";
	const hasCases = findView(overview, view)?.takes.includes("slowest") && !isCase && hasStacks;
	const explained = extent.tid ?? extent.pid ?? stacks.marker;
	const search = isCase && view !== "why" ? undefined : name;

	const leads: [string, State | false | undefined][] = [
		["Timeline", isCase && view !== "processes" && timeline],
		["Stacks", !inStacks && hasStacks && open("flame", { ...stacks, search })],
		["Callers", !!name && open("callers", code)],
		["Source", !!name && open("source", code)],
		["Focus", inStacks && !!name && { focus: name }],
		["Stacks", inStacks && view !== "flame" && !!name && open("flame", { search: name })],
		["Timeline", !(isCase && view !== "processes") && timeline],
		[
			"Slowest",
			hasCases && !!(on ?? marker) && open(view, { slowest: true, on: on ?? marker }),
		],
		[
			"Why",
			view !== "why" &&
				!!explained &&
				!findView(overview, "why")?.missing &&
				open("why", { ...narrowed(extent), marker: stacks.marker ?? state.marker }),
		],
		[
			"Events",
			!!topic?.event &&
				open("events", { ...narrowed(extent), type: topic.event, search: on ?? marker }),
		],
	];
	return leads.flatMap(([title, change]) => (change ? [{ title, change }] : []));
}
