import { useSession } from "../session";
import type { State } from "../state";
import { Chip, Menu, SearchBox, Switch } from "../ui/controls";
import { useKeys } from "../ui/keys";
import { findView } from "../views";
import { STATES } from "./drawLane";
import { NO_SPOT } from "./spot";
import type { Arrangement } from "./useRows";
import { around, panned, type Range, zoomed } from "./viewport";

const ZOOM_STEP = 1.5;
const PAN_STEP = 0.15;

interface Props extends Arrangement {
	view: Range;
	/** There are more tracks than fit. */
	isCrowded: boolean;
	/** Where the pointer is, as a share of the width. */
	anchor: () => number;
}

export function Toolbar({ view, order, show, isCrowded, anchor }: Props) {
	const { overview, state, go } = useSession();
	const duration = overview.duration_ns;
	const { from = 0, to = duration } = state;
	const hasRange = (state.from ?? state.to) !== undefined;
	const hasPath = !findView(overview, "why")?.missing;
	const lit = state.lit_function ?? state.lit_on;

	const adjust = (change: State) => go(change, "adjustment");
	const zoom = (factor: number) => () => adjust(zoomed(view, factor, anchor(), duration));
	const pan = (share: number) => () =>
		adjust(panned(view, share * (view.to - view.from), duration));
	const showAll = () => go({ view_from: undefined, view_to: undefined });
	const showRange = () => go(around(from, to, duration));
	const showWithPath = state.path ? undefined : isCrowded ? "path" : state.show;

	useKeys({
		w: zoom(1 / ZOOM_STEP),
		s: zoom(ZOOM_STEP),
		a: pan(-PAN_STEP),
		d: pan(PAN_STEP),
		z: showRange,
		0: showAll,
		c: () => go({ path: hasPath && !state.path, show: showWithPath }),
		Escape: () => (state.spot ? adjust(NO_SPOT) : go({ from: undefined, to: undefined })),
	});

	return (
		<div class="bar">
			<SearchBox field="tracks" label="Search tracks" shortcut="t" />
			<Menu
				label="Order of tracks"
				value={order}
				options={[
					["start", "By start"],
					["busiest", "Busiest first"],
				]}
				onChange={(chosen) => go({ order: chosen })}
			/>
			<Menu
				label="Tracks to show"
				value={show}
				options={[
					["all", "All tracks"],
					["alive", "Alive on screen"],
					["selected", "Selected"],
					...(hasPath ? [["path", "On the path"] as [string, string]] : []),
				]}
				onChange={(chosen) =>
					go({ show: chosen, path: state.path === true || chosen === "path" })
				}
			/>
			{hasPath && <Switch field="path" label="Critical path" also={{ show: showWithPath }} />}
			<div class="segments">
				<button aria-label="Zoom out" title="Zoom out ( s )" onClick={zoom(2)}>
					−
				</button>
				<button
					aria-label="Zoom in"
					title="Zoom in ( w, or Ctrl + wheel )"
					onClick={zoom(0.5)}
				>
					+
				</button>
				<button
					title="Zoom to the selection ( z )"
					disabled={!hasRange}
					onClick={showRange}
				>
					Selection
				</button>
				<button
					title="Show all ( 0 )"
					disabled={view.to - view.from === duration}
					onClick={showAll}
				>
					All
				</button>
			</div>
			{!!state.hidden?.length && (
				<Chip
					kind="Hidden"
					text={String(state.hidden.length)}
					undo={{ hidden: undefined }}
				/>
			)}
			{lit && (
				<Chip
					kind="Lit"
					text={lit}
					undo={{ lit: undefined, lit_on: undefined, lit_function: undefined }}
				/>
			)}
			<ul class="legend spacer">
				{STATES.map((name) => (
					<li key={name} style={{ "--colour": `var(--${name})` }}>
						{name}
					</li>
				))}
			</ul>
		</div>
	);
}
