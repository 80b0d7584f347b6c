/*
 * What the page asks of `dwell view`, and what it answers. Every figure is computed in C; answers
 * are already reduced to the pixels or rows on screen.
 *
 * The page is at /TOKEN/, with viewer.js and viewer.css beside it. A query is
 * GET /TOKEN/api/NAME?PARAMETERS. Lists take commas, a switch is "1" or absent, and times are
 * integer nanoseconds from the recording's start. A failure has a status of 400 or more, and is a
 * Failure. Text is valid UTF-8, but otherwise anything that a program chose.
 */

export interface Queries {
	overview: { ask: object; answer: Overview };
	/** `tick` only tells one asking from the next. */
	progress: { ask: { tick: number }; answer: Progress };
	timeline: { ask: Viewport; answer: Timeline };
	matches: { ask: Viewport & Match; answer: Matches };
	point: { ask: PointQuery; answer: Point };
	path: { ask: PathQuery; answer: CriticalPath };
	flame: { ask: FlameQuery; answer: Flame };
	table: { ask: TableQuery; answer: Table };
	events: { ask: EventsQuery; answer: Events };
	annotate: { ask: AnnotateQuery; answer: Annotation };
}

export interface Failure {
	/** As the command line words it, with the `-t` that would have recorded what is missing. */
	error: string;
}

/** The command line's filters. */
export interface Filter {
	from?: number;
	to?: number;
	pid?: number[];
	tid?: number[];
	cpu?: number[];
	comm?: string;
	marker?: string;
}

export type Unit = "count" | "ns" | "bytes";

export interface Choice {
	name: string;
	summary: string;
	/** Why this recording cannot give it, as a Failure would say; otherwise null. */
	missing: string | null;
}

export interface Measure extends Choice {
	unit: Unit;
}

export interface View extends Choice {
	takes: ("measure" | "invert" | "function" | "slowest" | "by_name")[];
}

export interface Overview {
	/** The recording's base name. */
	file: string;
	/** The label of the recorded command, if there was one. */
	command: string | null;
	/** 0 for an imported file without times, which has no tracks either. */
	duration_ns: number;
	/** Lost events, a cut-off file and the like, as the command line warns of them. */
	warnings: string[];
	/** The first that is not missing is the default. */
	measures: Measure[];
	/** Every view of `dwell report`, and "why". */
	views: View[];
	/** The types of event that the file holds. */
	event_types: string[];
	/** Stacks have an interpreter's frames, so `native` changes them. */
	has_interpreter_frames: boolean;
	tracks: Track[];
}

export type TrackKind =
	/** All recorded threads together. */
	| "total"
	| "cpu"
	| "process"
	| "thread"
	/** The spans and instants of its parent, a thread or a script's process. */
	| "markers"
	| "counter"
	/** Live bytes. */
	| "heap"
	/** A block device. */
	| "io"
	| "losses";

export interface Track {
	/** Opaque, without commas, and the same whenever this file is opened. */
	id: string;
	kind: TrackKind;
	/** A process's label, a thread's last name, "CPU 3", a counter's or a device's name. */
	name: string;
	/** The track that it goes under, such as a thread's process. Processes have none. */
	parent: string | null;
	pid?: number;
	tid?: number;
	cpu?: number;
	/** The life of a process or thread, within the recording. */
	from_ns?: number;
	to_ns?: number;
	cpu_ns?: number;
	/** Markers: the most spans that were open at once. */
	depth?: number;
}

/** Of the oldest query that is still reading; both are 0 if none is. */
export interface Progress {
	done: number;
	total: number;
}

/** `width` equal columns from `from` until just before `to`. */
export interface Viewport {
	from: number;
	to: number;
	width: number;
	tracks: string[];
}

/** Base64 of a byte for each column, from 0 to 255. Anything above nothing is at least 1. */
export type Series = string;

export type ThreadState = "running" | "runnable" | "blocked" | "unknown";

export interface Span {
	from_ns: number;
	to_ns: number;
	/** On a thread: its wait, or "". On a CPU: the thread's name. Otherwise a marker's name. */
	label: string;
	state?: ThreadState;
	/** How many marker spans are open around it. */
	depth?: number;
}

/** One track within a viewport. A series that is all zero may be left out. */
export interface Lane {
	/**
	 * Thread and CPU: shares of the column's time. Process and total: shares of `peak` threads.
	 * `user` and `kernel` are running time, divided as the samples say. The five sum to 255 at
	 * most; a process, a CPU and the total need only the first three.
	 */
	user?: Series;
	kernel?: Series;
	runnable?: Series;
	blocked?: Series;
	unknown?: Series;
	/**
	 * Counter and heap: the highest value in the column, from `floor` to `peak`. I/O: the share
	 * of time that it was busy. Markers that are not in `spans`, and losses: above 0 where any are;
	 * low for events that the kernel skipped.
	 */
	level?: Series;
	/** What 255 stands for, and 0; they do not change with the viewport. */
	peak?: number;
	floor?: number;
	/** Thread, CPU and markers: those at least 12 columns wide, not clipped. */
	spans?: Span[];
}

export interface Timeline {
	/** By track id. */
	lanes: Record<string, Lane>;
}

/** Narrows a measure to what one row of a table stands for. */
export interface Subject {
	measure: string;
	/** Only this wait (its `name`), syscall, path or folder, mapping or device. */
	on?: string;
}

export interface Match extends Subject {
	/** Only stacks through this function, by its full name. */
	function?: string;
	/** Only stacks through a function whose name contains this, in any case. */
	search?: string;
	native?: boolean;
}

/** Where in time that weight lies. */
export interface Matches {
	/** By track id, for threads, processes and the total: above 0 where there is any. */
	lanes: Record<string, Series>;
}

export interface Frame {
	function: string;
	module: string;
	offset: number;
	file: string;
	line: number;
	inlined?: boolean;
	kernel?: boolean;
}

export interface PointQuery {
	track: string;
	/** The column under the pointer; or a span's whole extent, which finds that very span. */
	from: number;
	to: number;
	/** On markers: spans that are deeper than this, and wider than the column, are passed over. */
	depth?: number;
	native?: boolean;
}

export interface Waker {
	/** "auditor", "timer" and the like. */
	name: string;
	/** Null unless it is a recorded thread. */
	track: string | null;
	/** When it acted. */
	time_ns: number;
	stack: Frame[];
}

/** What takes most of that column. */
export interface Point {
	/** A state, or "idle", a marker's name, "live heap" and the like; null if nothing is there. */
	title: string | null;
	/** Its whole extent. */
	from_ns: number;
	to_ns: number;
	wait?: { kind: string; name: string };
	/** Who ended the wait, or the wait before this time in a run queue. */
	waker?: Waker;
	/** Innermost first: where it waited or was marked, or the nearest sample of a run. */
	stack?: Frame[];
	/** Anything else worth a line: the CPU, the thread on a CPU, a value, a count of losses. */
	facts: { name: string; type: CellType; value: number | string }[];
}

export interface PathQuery extends Filter {
	/** The viewport; the filter chooses the path, as for `dwell why`. */
	view_from: number;
	view_to: number;
	width: number;
}

export interface CriticalPath {
	/** In time order. Neighbours on one track are merged; no column starts more than one step. */
	steps: { track: string; from_ns: number; to_ns: number }[];
}

/** One call tree. Its changes apply in this order. */
export interface StackQuery extends Filter, Subject {
	native?: boolean;
	/** A function that is already on the stack takes the place of its earlier self. */
	fold?: boolean;
	/** Only stacks through this function, by its full name, from its outermost call on. */
	focus?: string;
	invert?: boolean;
	/** Only stacks through a function whose name contains this, in any case. */
	search?: string;
}

export interface FlameQuery extends StackQuery {
	width: number;
	/** The node that fills the width; 0, the root, by default. */
	zoom?: number;
}

export interface FlameNode {
	/** Its index in the tree. */
	node: number;
	depth: number;
	/** The sum of all that lies to its left, in the whole tree. */
	start: number;
	total: number;
	self: number;
	function: string;
	module: string;
	kind: "user" | "script" | "kernel" | "thread" | "mark";
	/** `search` matches its name. */
	matches?: boolean;
}

export interface Flame {
	/** The measure within the filter, before `focus` and `search`. */
	whole: number;
	/** In preorder: the root, the ancestors of `zoom`, it, and all under it a column wide or more. */
	nodes: FlameNode[];
}

export interface TableQuery extends Filter, Partial<StackQuery> {
	/**
	 * "functions", "tree" and "callers" take all of a StackQuery. Elsewhere, and in "functions",
	 * `search` keeps the rows in which some text contains it, with their ancestors. "why" is as
	 * the command prints it for people, with keyed columns such as `tid` and `function` added.
	 */
	view: string;
	/** Of a view in sections, only this one, as a table of its own with the view's caption. */
	section?: string;
	function?: string;
	/** With `on`, the slowest cases of only that. */
	slowest?: number;
	by_name?: boolean;
	chain?: boolean;
	/** A column's index; largest or last first, unless `ascending`. A tree sorts siblings. */
	sort?: number;
	ascending?: boolean;
	/**
	 * The indexes of a tree's rows that are not as they would be by default. A row is open by
	 * default if it holds a twentieth of the whole, or if the tree has at most 100 rows.
	 */
	toggled?: number[];
	offset?: number;
	limit: number;
}

/** These three follow src/analysis/table.h. */
export type CellType = Unit | "id" | "share" | "bool" | "text" | "table" | "time" | "integer";
export type Layout = "rows" | "tree" | "call_tree" | "path" | "sections";
export type Role =
	"name" | "depth" | "rank" | "section" | "detail" | "module" | "word" | "label" | "sentence";

export interface Column {
	key: string | null;
	title: string | null;
	type: CellType;
	role: Role | null;
}

/** Null is unknown. A share is an amount, of the table's `whole`. A nested table is not paged. */
export type Cell = number | string | boolean | Table | null;

export interface Row {
	/** Its place before sorting, searching and closing. */
	index: number;
	/** One for each column, titled or not. The page leads on from a row by its keyed cells. */
	cells: Cell[];
	/** Only where it has children. */
	is_open?: boolean;
}

export interface Table {
	layout: Layout;
	caption: string | null;
	whole: number;
	columns: Column[];
	/** How many rows there are to page through. */
	row_count: number;
	rows: Row[];
}

export interface EventsQuery extends Filter {
	types?: string[];
	/** Only those whose `text` contains this, in any case. */
	search?: string;
	native?: boolean;
	offset: number;
	limit: number;
}

/** A line of `dwell events`. */
export interface Event {
	type: string;
	time_ns: number;
	pid: number | null;
	tid: number | null;
	cpu: number | null;
	comm: string | null;
	/** What `dwell events --text` says of it, after the time and the thread. */
	text: string;
	stack?: Frame[];
	[field: string]: unknown;
}

export interface Events {
	events: Event[];
	has_more: boolean;
}

export interface AnnotateQuery extends Filter, Subject {
	function: string;
	module?: string;
	intel?: boolean;
	native?: boolean;
}

export interface Cost {
	self: number;
	/** With what was called from there. */
	total: number;
}

/** The function's own lines come first, then a passage for each function that is inlined in it. */
export interface SourceLine extends Cost {
	function: string;
	inlined: boolean;
	file: string | null;
	line: number | null;
	/** Null if the file cannot be read. */
	text: string | null;
}

export interface Instruction extends Cost {
	/** The real function that holds it. */
	symbol: string;
	offset: number;
	/** Null without the binary. */
	text: string | null;
	/** The innermost inlined place, as in a SourceLine. */
	function: string | null;
	file: string | null;
	line: number | null;
}

/** As `dwell annotate` gives it. Shares are of `total`. */
export interface Annotation extends Cost {
	function: string;
	module: string;
	/** A sentence, with its share of the measure. */
	summary: string;
	/** Sentences on what is missing or doubtful, as when the binary has changed. */
	notes: string[];
	/** Either is null if the frames have none. */
	lines: SourceLine[] | null;
	instructions: Instruction[] | null;
}
