import { scaleLinear } from "d3-scale";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { asSentence } from "../format";
import { useQuery } from "../query";
import { filterOf, useSession } from "../session";
import { ProgressBar } from "../ui/Awaited";
import { handleKey } from "../ui/keys";
import { reveal, useSize } from "../ui/useSize";
import { Lanes } from "./Lanes";
import { foundAt } from "./Probe";
import { bottomOf, growBranches, hasManyProcesses, listRows, ROW_PX, type TrackRow } from "./rows";
import { Ruler } from "./Ruler";
import { Splitter } from "./Splitter";
import { useSpot } from "./spot";
import { Toolbar } from "./Toolbar";
import { trackKeys } from "./trackKeys";
import { arrangementOf, useRows } from "./useRows";
import { viewOf } from "./viewport";

const LABEL_PX = 220;
/** Rows this near the screen are asked for too, so that scrolling finds them drawn. */
const NEAR_PX = 100;
/** Of the window, that the tracks may take if they then need no scrolling. */
const MAX_SHARE = 0.44;

export function Timeline() {
	const session = useSession();
	const { overview, state } = session;
	const scroller = useRef<HTMLDivElement>(null);
	const anchor = useRef(0.5);
	const [scrollTop, setScrollTop] = useState(0);
	const size = useSize(scroller);
	const width = Math.max(0, size.width - LABEL_PX);
	const view = viewOf(state, overview.duration_ns);
	const x = scaleLinear([view.from, view.to], [0, width]);

	// With all tracks, so that the pane below stays still while they are searched or hidden.
	const [fullHeight, isMany] = useMemo(() => {
		const all = listRows(growBranches(overview.tracks, "start"), {}, () => true);
		return [bottomOf(all.at(-1)), hasManyProcesses(overview.tracks)];
	}, [overview]);

	const fits = fullHeight <= MAX_SHARE * innerHeight;

	const path = useQuery(
		"path",
		state.path && width
			? { ...filterOf(state), view_from: view.from, view_to: view.to, width }
			: null,
	);
	const arrangement = arrangementOf(state, isMany);
	const [rows, rowOf] = useRows(arrangement, view, path.latest?.answer);
	const spot = foundAt(useSpot(), rowOf);

	const topOf = (row: TrackRow) => row.top - (row.isPinned ? 0 : scrollTop);
	const near = rows.filter((row) => topOf(row) > -NEAR_PX && topOf(row) < size.height + NEAR_PX);

	const spotRow = rowOf(state.spot ?? "");
	const pinnedHeight = bottomOf(rows.findLast((row) => row.isPinned));
	const spotTop = spotRow?.isPinned ? undefined : spotRow?.top;
	useLayoutEffect(() => {
		if (spotTop !== undefined)
			reveal(scroller.current, spotTop - pinnedHeight, spotTop + ROW_PX);
	}, [spotTop, pinnedHeight, state.spot_from]);

	return (
		<section
			class="timeline"
			aria-label="Timeline"
			style={{ "--label-width": `${LABEL_PX}px` }}
		>
			<Toolbar view={view} {...arrangement} isCrowded={!fits} anchor={() => anchor.current} />
			{path.error && <p class="warning">{asSentence(path.error)}</p>}
			<Ruler view={view} x={x} width={width} />
			<div
				ref={scroller}
				class="tracks"
				role="tree"
				aria-label="Tracks"
				aria-activedescendant={spotRow && `track-${spotRow.track.id}`}
				aria-busy={path.isStale}
				tabIndex={0}
				style={{
					height: state.height ?? (fits ? Math.max(fullHeight, 3 * ROW_PX) : "36vh"),
				}}
				onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
				onKeyDown={(event) =>
					handleKey(event, trackKeys(session, rows, spotRow, spot?.point))
				}
			>
				<div style={{ height: Math.max(size.height, bottomOf(rows.at(-1))) }}>
					<Lanes
						stage={{ view, x, width, height: size.height, rows: near, rowOf, topOf }}
						spot={spot}
						path={path.latest?.answer}
						onAnchor={(share) => (anchor.current = share)}
					/>
				</div>
			</div>
			{path.isStale && <ProgressBar />}
			<Splitter height={size.height} />
		</section>
	);
}
