import { useSession } from "../session";
import { drag } from "../ui/drag";
import { handleKey, useKeys } from "../ui/keys";
import { ROW_PX } from "./rows";

/** Shrinks the timeline to one track, to give the lower pane the room, and back. */
export function RoomButton() {
	const { state, go } = useSession();
	const isShrunk = state.height === ROW_PX;
	const flip = () => go({ height: isShrunk ? undefined : ROW_PX }, "adjustment");

	useKeys({ m: flip });
	return (
		<button title="( m )" onClick={flip}>
			{isShrunk ? "Show tracks" : "More room"}
		</button>
	);
}

/** Sets the height of the tracks. */
export function Splitter({ height }: { height: number }) {
	const { go } = useSession();
	const grow = (by: number) =>
		go({ height: Math.max(ROW_PX, Math.round(height + by)) }, "adjustment");

	return (
		<div
			class="splitter"
			role="separator"
			aria-label="Height of the timeline"
			aria-valuenow={height}
			tabIndex={0}
			onPointerDown={(event) => drag(event, { move: (_, dy) => grow(dy) })}
			onDblClick={() => go({ height: undefined }, "adjustment")}
			onKeyDown={(event) =>
				handleKey(event, { ArrowUp: () => grow(-ROW_PX), ArrowDown: () => grow(ROW_PX) })
			}
		/>
	);
}
