import { formatDuration, printable } from "../format";
import { toggled } from "../parameters";
import { type Session, useSession } from "../session";
import type { TrackRow } from "./rows";
import { isSelected, select } from "./selection";
import { NO_SPOT } from "./spot";

const INDENT_PX = 10;

export function trackActions({ overview, state, go }: Session, { track }: TrackRow) {
	return {
		select: (adds: boolean) => go(select(track, adds, state, overview.tracks)),
		flip: () => go({ flipped: toggled(state.flipped, track.id) }, "adjustment"),
		pin: () => go({ pinned: toggled(state.pinned, track.id) }),
		hide: () =>
			go({
				...NO_SPOT,
				hidden: toggled(state.hidden, track.id),
				pinned: state.pinned?.filter((id) => id !== track.id),
			}),
	};
}

interface Props {
	row: TrackRow;
	top: number;
	/** Takes the place of the id. */
	note: string;
}

export function TrackLabel({ row, top, note }: Props) {
	const session = useSession();
	const { track, level, isOpen, isPinned, height } = row;
	const actions = trackActions(session, row);
	const name = printable(row.name);
	const isSpot = row.ids.includes(session.state.spot ?? "");
	const id = track.kind === "thread" ? track.tid : track.kind === "process" ? track.pid : "";
	const cpu = track.cpu_ns === undefined ? "" : `\n${formatDuration(track.cpu_ns)} of CPU time`;

	return (
		<div
			id={`track-${track.id}`}
			role="treeitem"
			aria-label={name}
			aria-level={level + 1}
			aria-expanded={isOpen}
			aria-selected={isSelected(track, session.state)}
			class={`track ${track.kind} ${isPinned ? "pinned" : ""} ${isSpot ? "spotted" : ""}`}
			style={{ top, height, paddingLeft: level * INDENT_PX }}
		>
			<span
				class="twisty"
				data-open={isOpen === undefined ? undefined : String(isOpen)}
				onClick={actions.flip}
			/>
			<span
				class="name cut"
				title={name + cpu}
				onClick={(event) =>
					actions.select(event.ctrlKey || event.metaKey || event.shiftKey)
				}
			>
				{name}
			</span>
			<span class="id faint">{note || id}</span>
			<span class="actions">
				<button tabIndex={-1} onClick={actions.pin}>
					{isPinned ? "Unpin" : "Pin"}
				</button>
				<button tabIndex={-1} onClick={actions.hide}>
					Hide
				</button>
			</span>
		</div>
	);
}
