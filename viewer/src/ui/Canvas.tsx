import { useLayoutEffect, useRef } from "preact/hooks";

import { printable } from "../format";
import type { Size } from "./useSize";

export type Pen = CanvasRenderingContext2D;

interface Props extends Size {
	/** Draws in CSS pixels. It runs again whenever it is another function. */
	draw: (pen: Pen) => void;
}

export function Canvas({ width, height, draw }: Props) {
	const ref = useRef<HTMLCanvasElement>(null);

	useLayoutEffect(() => {
		const canvas = ref.current;
		const pen = canvas?.getContext("2d");
		if (!canvas || !pen) return;
		canvas.width = Math.round(width * devicePixelRatio);
		canvas.height = Math.round(height * devicePixelRatio);
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
		pen.textBaseline = "middle";
		draw(pen);
	}, [width, height, draw]);

	return <canvas ref={ref} style={{ width, height }} />;
}

const LABEL_PADDING = 4;
const MIN_LABEL_LENGTH = 3;

/** Writes as much of a name as fits between `left` and `right`. */
export function drawLabel(pen: Pen, name: string, left: number, right: number, y: number): void {
	const room = right - left - 2 * LABEL_PADDING;
	if (room < 16) return;

	const whole = printable(name);
	let label = whole;
	let length = whole.length;
	for (let width; (width = pen.measureText(label).width) > room;) {
		length = Math.min(length - 1, Math.floor((length * room) / width));
		if (length < MIN_LABEL_LENGTH) return;
		label = `${whole.slice(0, length)}…`;
	}
	pen.fillText(label, left + LABEL_PADDING, y);
}
