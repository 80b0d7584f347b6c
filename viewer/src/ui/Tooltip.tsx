import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const GAP_PX = 14;
const MARGIN_PX = 4;

interface Props {
	/** The pointer, in the window. */
	x: number;
	y: number;
	side: "left" | "right";
	children: ComponentChildren;
}

/** Stays within the window, on the given side of the pointer if there is room. */
export function Tooltip({ x, y, side, children }: Props) {
	const ref = useRef<HTMLDivElement>(null);

	useLayoutEffect(() => {
		if (!ref.current) return;
		const { offsetWidth, offsetHeight, style } = ref.current;
		const [left, right] = [x - GAP_PX - offsetWidth, x + GAP_PX];
		const goesLeft = side === "left" ? left > 0 : right + offsetWidth > innerWidth;
		const top = Math.min(y + GAP_PX, innerHeight - offsetHeight - MARGIN_PX);

		style.left = `${Math.max(MARGIN_PX, goesLeft ? left : right)}px`;
		style.top = `${Math.max(MARGIN_PX, top)}px`;
	});
	return (
		<div ref={ref} class="tooltip" role="tooltip">
			{children}
		</div>
	);
}
