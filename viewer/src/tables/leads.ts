/* Where a row leads: to its stacks, to its place on the timeline, and to related views. */
import { findMeasure, type Session } from "../session";
import type { State } from "../state";
import { type Lead, leadsAmong } from "../ui/Leads";
import { findView, isStackView, openView } from "../views";
import { asNumber, asText, type Fields, functionOf } from "./fields";
import { filterFor, placeOf, timeOf } from "./places";

interface Topic {
	/** What its stacks are weighed by. */
	measure: string;
	/** The key that names what a row is about. */
	on?: string;
	event?: string;
}

const FILES = { measure: "file-time", on: "path", event: "filesystem" };
const IO = { measure: "io-time", on: "device", event: "io" };

/** By view. Any other has the default measure. */
const TOPICS: Record<string, Topic | undefined> = {
	why: { measure: "critical" },
	waits: { measure: "blocked", on: "name" },
	stalls: { measure: "wall" },
	threads: { measure: "wall" },
	syscalls: { measure: "syscall-time", on: "name", event: "syscall" },
	files: FILES,
	"files-tree": FILES,
	io: IO,
	"io-threads": IO,
	faults: { measure: "faults" },
	"faults-mappings": { measure: "faults", on: "mapping", event: "page_fault" },
	kmalloc: { measure: "kmalloc-bytes" },
	heap: { measure: "alloc-bytes" },
	"heap-timeline": { measure: "alloc-bytes" },
	markers: { measure: "wall", event: "marker" },
};

/** From a function in a stack view. */
function functionLeads({ overview, state }: Session, view: string, fields: Fields): Lead[] {
	const name = asText(fields.function);
	const code = functionOf(fields);
	const lit = findMeasure(overview, state.measure).name;

	return leadsAmong({
		Callers: view !== "callers" && { ...openView(state, "callers"), ...code },
		Source: view !== "source" && { ...openView(state, "source"), ...code },
		Focus: view !== "source" && { focus: name },
		Stacks: view !== "flame" && { ...openView(state, "flame"), search: name },
		Timeline: overview.duration_ns > 0 && { lit, lit_on: state.on, lit_function: name },
	});
}

function reportLeads({ overview, state }: Session, view: string, fields: Fields): Lead[] {
	// Another program's requests have no stacks, and no filter picks them out.
	if (view === "io-threads" && asNumber(fields.tid) === undefined) return [];

	const topic = TOPICS[view];
	const wanted = findMeasure(overview, topic?.measure);
	const measure = (wanted.missing ? findMeasure(overview) : wanted).name;
	// A row of waits for a CPU sums them wherever they began.
	const name =
		view === "why" && fields.state === "runnable" ? undefined : asText(fields.function);
	const on = asText(fields[topic?.on ?? ""]);
	const marker = view === "markers" ? asText(fields.name) : undefined;
	const isCase = !!timeOf(fields);
	const takesTime = !marker || isCase || fields.kind === "span";
	// The critical path passes through any thread, and a filter would choose another path.
	const filter =
		view === "why"
			? {}
			: { ...filterFor(view, fields), ...(marker && takesTime && { marker }) };

	const open = (target: string, more: State) => ({
		...openView(state, target),
		...filter,
		...more,
	});
	const stacks = { measure, on, focus: undefined };
	const code = { ...stacks, ...functionOf(fields) };
	const lit = overview.duration_ns > 0 &&
		!!(on ?? name) && { lit: measure, lit_on: on, lit_function: name };
	const timeline = (isCase || !name ? placeOf(overview, view, fields) : undefined) ?? lit;
	const hasCases = !isCase && takesTime && findView(overview, view)?.takes.includes("slowest");
	const canExplain =
		!!(filter.tid ?? filter.pid ?? filter.marker) && !findView(overview, "why")?.missing;

	return leadsAmong({
		...(isCase && { Timeline: timeline }),
		Stacks:
			takesTime &&
			open("flame", { ...stacks, search: isCase && view !== "why" ? undefined : name }),
		Callers: !!name && open("callers", code),
		Source: !!name && open("source", code),
		Timeline: timeline,
		Slowest: hasCases &&
			!!(on ?? marker) && { ...openView(state, view), slowest: true, on: on ?? marker },
		Why: canExplain && open("why", {}),
		Events:
			!!topic?.event &&
			open("events", { type: topic.event, search: on ?? marker, marker: state.marker }),
	});
}

/** The first is what Enter does. */
export function listLeads(session: Session, view: string, fields: Fields): Lead[] {
	return (isStackView(view) ? functionLeads : reportLeads)(session, view, fields);
}
