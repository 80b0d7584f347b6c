/* The tabs of the lower pane, and the views under each. */
import type { Overview } from "./api";
import type { State } from "./state";

export interface Tab {
	title: string;
	/** Their titles, by name. */
	views: Record<string, string>;
}

const STACK_VIEWS = {
	flame: "Flame graph",
	tree: "Call tree",
	functions: "Functions",
	callers: "Callers",
	source: "Source",
};

const STACK_TABS = Object.entries(STACK_VIEWS).map(([name, title]) => ({
	title,
	views: { [name]: title },
}));

const TABS: Tab[] = [
	{ title: "Summary", views: { summary: "Summary" } },
	...STACK_TABS,
	{ title: "Why", views: { why: "Why" } },
	{ title: "Waits", views: { waits: "Waits", stalls: "Stalls" } },
	{ title: "Threads", views: { threads: "Threads", processes: "Processes", cpus: "CPUs" } },
	{ title: "Syscalls", views: { syscalls: "Syscalls" } },
	{ title: "Files", views: { files: "Files", "files-tree": "Tree" } },
	{ title: "I/O", views: { io: "Devices", "io-threads": "Threads" } },
	{
		title: "Memory",
		views: {
			heap: "Heap",
			"heap-timeline": "Heap over time",
			faults: "Faults",
			"faults-mappings": "Faults by mapping",
			kmalloc: "Kernel memory",
		},
	},
	{ title: "Markers", views: { markers: "Markers" } },
	{ title: "Events", views: { events: "Events" } },
];

/** A file without times has only its stacks. A report with no place above still gets a tab. */
export function listTabs({ views, duration_ns }: Overview): Tab[] {
	if (!duration_ns) return STACK_TABS;
	const others = views.filter(({ name }) => !TABS.some((tab) => name in tab.views));
	const more = Object.fromEntries(others.map(({ name }) => [name, name]));
	return others.length ? [...TABS, { title: "More", views: more }] : TABS;
}

export const isStackView = (view: string) => Object.hasOwn(STACK_VIEWS, view);

export const findView = ({ views }: Overview, name: string) =>
	views.find((view) => view.name === name);

export function presentView(overview: Overview, { view }: State): string {
	if (view && listTabs(overview).some((tab) => Object.hasOwn(tab.views, view))) return view;
	return overview.duration_ns ? "summary" : "flame";
}

/** Leaves behind what meant something only in the present view. */
export function openView(state: State, view: string): State {
	const keepsStacks = isStackView(view) && isStackView(state.view ?? "flame");
	return {
		...(keepsStacks ? {} : { search: undefined, on: undefined }),
		view,
		sort: undefined,
		ascending: undefined,
		slowest: undefined,
	};
}
