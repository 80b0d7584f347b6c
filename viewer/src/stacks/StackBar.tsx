import { findMeasure, useSession } from "../session";
import { Chip, Menu, SearchBox, Switch } from "../ui/controls";

export function StackBar({ view }: { view: string }) {
	const { overview, state, go } = useSession();
	const measures = overview.measures.toSorted(
		(a, b) => Number(!!a.missing) - Number(!!b.missing),
	);
	const isTree = view === "flame" || view === "tree";

	return (
		<div class="bar">
			<Menu
				label="Measure"
				value={findMeasure(overview, state.measure).name}
				options={measures.map(({ name, summary, missing }) => [
					name,
					summary === name && !missing
						? name
						: `${name}: ${missing ? "not recorded" : summary}`,
				])}
				onChange={(measure) => go({ measure, on: undefined })}
			/>
			{isTree && <Switch field="invert" label="Invert" hint="Start at the code that ran" />}
			{view !== "source" && (
				<Switch
					field="fold"
					label="Fold recursion"
					hint="Show a function once in each stack"
				/>
			)}
			{view !== "flame" && <Switch field="percent" label="Percentages" />}
			{view === "source" && <Switch field="intel" label="Intel syntax" />}
			{state.on && <Chip kind="Only" text={state.on} undo={{ on: undefined }} />}
			{state.focus && view !== "source" && (
				<Chip kind="Focus" text={state.focus} undo={{ focus: undefined }} />
			)}
			{view === "flame" && !!state.zoom && (
				<Chip kind="Zoomed" text="in" undo={{ zoom: undefined }} />
			)}
			<span class="spacer" />
			<SearchBox
				field="search"
				label="Search functions"
				shortcut="/"
				also={{ function: undefined, module: undefined }}
			/>
		</div>
	);
}
