import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Size {
	width: number;
	height: number;
}

/** The room inside an element's scroll bars. */
export function useSize(ref: RefObject<HTMLElement>): Size {
	const [size, setSize] = useState({ width: 0, height: 0 });

	useLayoutEffect(() => {
		const element = ref.current;
		if (!element) return undefined;
		const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
		const observer = new ResizeObserver(measure);
		measure();
		observer.observe(element);
		return () => observer.disconnect();
	}, [ref]);
	return size;
}

const NEAR_PX = 20;

/** Shows from `top` to `bottom` of the content: at the edge if that is near, or else centred. */
export function reveal(scroller: HTMLElement | null, top: number, bottom: number): void {
	if (!scroller) return;
	const { scrollTop, clientHeight } = scroller;
	const isFar = bottom < scrollTop - NEAR_PX || top > scrollTop + clientHeight + NEAR_PX;

	if (isFar) scroller.scrollTop = (top + bottom - clientHeight) / 2;
	else scroller.scrollTop = Math.min(top, Math.max(scrollTop, bottom - clientHeight));
}
