import { formatDuration, formatTime } from "../format";
import { useSession } from "../session";
import { drag } from "../ui/drag";
import type { TimeScale } from "./scene";
import { panned, type Range } from "./viewport";

const TICK_PX = 120;

interface Props {
	view: Range;
	x: TimeScale;
	width: number;
}

export const ticksOf = (x: TimeScale, width: number) => x.ticks(Math.max(2, width / TICK_PX));

/** The times on screen, and above them the part of the recording that they are. Both drag. */
export function Ruler({ view, x, width }: Props) {
	const { overview, go } = useSession();
	const duration = overview.duration_ns;
	const length = view.to - view.from;
	const ticks = ticksOf(x, width);
	const [first = 0, second = 1] = ticks;
	const pan = (nsPerPixel: number) => (event: PointerEvent) => {
		event.stopPropagation();
		drag(event, { move: (dx) => go(panned(view, dx * nsPerPixel, duration), "adjustment") });
	};

	return (
		<div class="ruler">
			<span class="faint cut">
				{length < duration
					? `${formatDuration(length)} on screen`
					: "Drag selects; Ctrl + wheel zooms"}
			</span>
			<div style={{ width }} onPointerDown={pan(-length / width)}>
				{ticks.map((ns) => (
					<span key={ns} class="tick" style={{ left: Math.round(x(ns)) }}>
						{x(ns) < width - TICK_PX / 2 && formatTime(ns, second - first)}
					</span>
				))}
				{length < duration && (
					<span
						class="thumb"
						style={{
							left: (view.from / duration) * width,
							width: (length / duration) * width,
						}}
						onPointerDown={pan(duration / width)}
					/>
				)}
			</div>
		</div>
	);
}
