/* The part of the timeline that the pointer works on: it selects, zooms and pans. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { formatDuration } from "../format";
import { useSession } from "../session";
import { drag, locate } from "../ui/drag";
import type { TimeScale } from "./scene";
import { panned, type Range, zoomed } from "./viewport";

/** How near an edge of the selection a drag takes hold of it. */
const GRIP_PX = 4;
const ZOOM_PER_PIXEL = 0.01;
/** A wheel's notch is many pixels, a pinch's step is few. */
const MAX_WHEEL_PX = 35;

export interface Pointer {
	x: number;
	y: number;
	clientX: number;
	clientY: number;
}

interface Props {
	view: Range;
	x: TimeScale;
	width: number;
	onHover: (pointer: Pointer | undefined) => void;
	onClick: (x: number, y: number) => void;
	onOpen: () => void;
	children: ComponentChildren;
}

export function Surface({ view, x, width, onHover, onClick, onOpen, children }: Props) {
	const { overview, state, go } = useSession();
	const duration = overview.duration_ns;
	const nsPerPixel = (view.to - view.from) / width;
	const [draft, setDraft] = useState<Range>();
	const [isAtEdge, setIsAtEdge] = useState(false);
	const { from = 0, to = duration } = draft ?? state;
	const hasRange = !!draft || (state.from ?? state.to) !== undefined;

	/** The edge that stays when a drag starts on the other one. */
	const farEdge = (at: number) => {
		if (hasRange && Math.abs(x(from) - at) <= GRIP_PX) return to;
		return hasRange && Math.abs(x(to) - at) <= GRIP_PX ? from : undefined;
	};

	const onPointerDown = (event: PointerEvent) => {
		const start = locate(event);
		const timeAt = (dx: number) =>
			Math.round(x.invert(Math.max(0, Math.min(width, start.x + dx))));
		const fixed = farEdge(start.x) ?? timeAt(0);
		const rangeTo = (ns: number) => ({ from: Math.min(fixed, ns), to: Math.max(fixed, ns) });

		if (event.button === 1 || event.shiftKey) {
			event.preventDefault();
			drag(event, {
				move: (dx) => go(panned(view, -dx * nsPerPixel, duration), "adjustment"),
			});
		} else if (event.button === 0) {
			drag(event, {
				move: (dx) => setDraft(rangeTo(timeAt(dx))),
				end: (dx) => {
					setDraft(undefined);
					if (dx === null) onClick(start.x, start.y);
					else if (timeAt(dx) !== fixed) go(rangeTo(timeAt(dx)));
				},
			});
		}
	};

	const onPointerMove = (event: PointerEvent) => {
		const { clientX, clientY, buttons } = event;
		const place = locate(event);
		setIsAtEdge(farEdge(place.x) !== undefined);
		onHover(buttons ? undefined : { ...place, clientX, clientY });
	};

	const onWheel = (event: WheelEvent) => {
		const { deltaX, deltaY } = event;
		if (event.ctrlKey || event.metaKey) {
			const pixels = Math.max(-MAX_WHEEL_PX, Math.min(MAX_WHEEL_PX, deltaY));
			const factor = Math.exp(pixels * ZOOM_PER_PIXEL);
			go(zoomed(view, factor, locate(event).x / width, duration), "adjustment");
		} else if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
			go(panned(view, (deltaX || deltaY) * nsPerPixel, duration), "adjustment");
		} else {
			return;
		}
		event.preventDefault();
	};

	const onScreen = (ns: number) => Math.max(-2, Math.min(width + 2, x(ns)));
	return (
		<div
			class={isAtEdge ? "surface at-edge" : "surface"}
			{...{ onPointerDown, onPointerMove, onWheel }}
			onDblClick={onOpen}
			onPointerLeave={() => onHover(undefined)}
		>
			{children}
			{hasRange && (
				<div
					class="range"
					style={{ left: onScreen(from), width: onScreen(to) - onScreen(from) }}
				>
					{draft && <span>{formatDuration(to - from)}</span>}
				</div>
			)}
		</div>
	);
}
