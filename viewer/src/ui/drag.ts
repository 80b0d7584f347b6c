/** Less than this is a click. */
const SLOP_PX = 3;

interface Drag {
	/** With the distance from where it began. */
	move: (dx: number, dy: number) => void;
	/** `dx` is null if the pointer never left its place. */
	end?: (dx: number | null) => void;
}

/** Follows a pointer that has just gone down, wherever it goes. */
export function drag(start: PointerEvent, { move, end }: Drag): void {
	const target = start.currentTarget as HTMLElement;
	const finished = new AbortController();
	const options = { signal: finished.signal };
	let dx: number | null = null;

	target.setPointerCapture(start.pointerId);
	target.addEventListener(
		"pointermove",
		({ clientX, clientY }) => {
			const dy = clientY - start.clientY;
			if (dx === null && Math.hypot(clientX - start.clientX, dy) < SLOP_PX) return;
			dx = clientX - start.clientX;
			move(dx, dy);
		},
		options,
	);
	target.addEventListener(
		"lostpointercapture",
		() => {
			finished.abort();
			end?.(dx);
		},
		options,
	);
}

/** Where the pointer is within the element that listens. */
export function locate(event: MouseEvent): { x: number; y: number } {
	const { left, top } = (event.currentTarget as HTMLElement).getBoundingClientRect();
	return { x: event.clientX - left, y: event.clientY - top };
}
