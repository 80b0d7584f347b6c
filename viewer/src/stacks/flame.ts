/* Where a flame graph's frames lie, and how they look. */
import type { FlameNode } from "../api";
import type { Palette } from "../theme";
import { drawLabel, type Pen } from "../ui/Canvas";

export const FRAME_PX = 18;

export interface Box {
	node: FlameNode;
	left: number;
	right: number;
	top: number;
	/** It is above the frame that fills the width. */
	isAncestor: boolean;
}

export function layOut(nodes: FlameNode[], zoom: number, width: number): Box[] {
	const full = nodes.find(({ node }) => node === zoom) ?? nodes[0];
	if (!full?.total) return [];
	const x = (weight: number) =>
		Math.min(1, Math.max(0, (weight - full.start) / full.total)) * width;

	return nodes.map((node) => ({
		node,
		left: x(node.start),
		right: x(node.start + node.total),
		top: node.depth * FRAME_PX,
		isAncestor: node.depth < full.depth,
	}));
}

export function boxAt(boxes: Box[], x: number, y: number): Box | undefined {
	return boxes.find(
		({ left, right, top }) => x >= left && x < right && y >= top && y < top + FRAME_PX,
	);
}

/** The boxes that the arrow keys reach from one. */
export function neighboursOf(boxes: Box[], box: Box) {
	const index = boxes.indexOf(box);
	const [before, after] = [boxes.slice(0, index), boxes.slice(index + 1)];
	const isLevel = ({ top }: Box) => top === box.top;

	return {
		ArrowUp: before.findLast(({ top }) => top < box.top),
		ArrowDown: after[0] && after[0].top > box.top ? after[0] : undefined,
		ArrowLeft: before.findLast(isLevel),
		ArrowRight: after.find(isLevel),
	};
}

/** Hue, saturation, and lightness in the light theme. As on the timeline, the kernel stands out. */
const TINTS: Record<FlameNode["kind"], [number, number, number]> = {
	user: [198, 72, 74],
	script: [32, 85, 67],
	kernel: [208, 50, 30],
	thread: [220, 0, 80],
	mark: [220, 0, 80],
};

/** Varies a little with the name, so that neighbours stand apart. */
function colourOf({ function: name, kind }: FlameNode, isDark: boolean): string {
	let hash = 0;
	for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 997;
	const [hue, saturation, base] = TINTS[kind];
	const lightness = base + (hash % 11);
	return isDark
		? `hsl(${hue + (hash % 19)} ${0.7 * saturation}% ${110 - lightness}%)`
		: `hsl(${hue + (hash % 19)} ${saturation}% ${lightness}%)`;
}

export function drawFlame(pen: Pen, boxes: Box[], palette: Palette): void {
	for (const { node, left, right, top, isAncestor } of boxes) {
		pen.globalAlpha = isAncestor ? 0.5 : 1;
		pen.fillStyle = node.matches ? palette.lit : colourOf(node, palette.isDark);
		pen.fillRect(left, top, Math.max(0.7, right - left - 1), FRAME_PX - 1);
		pen.globalAlpha = 1;
		pen.fillStyle = node.matches || node.kind === "kernel" ? palette.background : palette.text;
		drawLabel(pen, node.function, left, right, top + FRAME_PX / 2);
	}
}
