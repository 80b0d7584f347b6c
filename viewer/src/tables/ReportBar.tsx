import { capitalised } from "../format";
import { useSession } from "../session";
import { Chip, Menu, SearchBox, Switch } from "../ui/controls";
import { findView, listTabs, openView } from "../views";

/** Each of these gives a table other columns. */
const UNSORTED = { sort: undefined, ascending: undefined, on: undefined };

/** With fewer on its path, `why` does not list them. */
const MANY_PROCESSES = 3;

export function ReportBar({ view }: { view: string }) {
	const { overview, state, go } = useSession();
	const siblings = Object.entries(
		listTabs(overview).find((tab) => view in tab.views)?.views ?? {},
	);
	const processCount = overview.tracks.filter(({ kind }) => kind === "process").length;
	const { takes = [], summary = "" } = findView(overview, view) ?? {};

	return (
		<div class="bar">
			{siblings.length > 1 && (
				<div class="segments">
					{siblings.map(([name, title]) => (
						<button
							key={name}
							class={findView(overview, name)?.missing ? "unrecorded" : ""}
							aria-pressed={name === view}
							onClick={() => go(openView(state, name))}
						>
							{title}
						</button>
					))}
				</div>
			)}
			{view === "events" && (
				<Menu
					label="Type of event"
					value={state.type ?? ""}
					options={["", ...overview.event_types].map((type) => [
						type,
						type || "All types",
					])}
					onChange={(type) => go({ type })}
				/>
			)}
			{takes.includes("slowest") && view !== "stalls" && (
				<Switch field="slowest" label="Slowest cases" also={UNSORTED} />
			)}
			{takes.includes("by_name") && !state.slowest && (
				<Switch field="by_name" label="Merge by name" />
			)}
			{view === "why" && (
				<>
					<Switch
						field="chain"
						label="In time order"
						also={{ ...UNSORTED, by_process: false }}
					/>
					{processCount >= MANY_PROCESSES && (
						<Switch
							field="by_process"
							label="By process"
							also={{ ...UNSORTED, chain: false }}
						/>
					)}
				</>
			)}
			{state.slowest && state.on && (
				<Chip kind="Only" text={state.on} undo={{ on: undefined }} />
			)}
			<span class="spacer cut faint">{capitalised(summary)}</span>
			<SearchBox field="search" label="Search rows" shortcut="/" />
		</div>
	);
}
