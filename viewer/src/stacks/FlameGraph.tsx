import { useCallback, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import type { Flame, FlameNode, FlameQuery } from "../api";
import { printable } from "../format";
import { useQuery } from "../query";
import { useSession } from "../session";
import type { State } from "../state";
import { Awaited } from "../ui/Awaited";
import { Canvas, type Pen } from "../ui/Canvas";
import { Notice } from "../ui/controls";
import { locate } from "../ui/drag";
import { handleKey } from "../ui/keys";
import { Tooltip } from "../ui/Tooltip";
import { reveal, useSize } from "../ui/useSize";
import { type Box, boxAt, drawFlame, FRAME_PX, layOut, neighboursOf } from "./flame";
import { CostOf, FunctionBar } from "./FunctionBar";
import { stackQueryOf } from "./query";

const isFunction = ({ kind }: FlameNode) => kind !== "mark" && kind !== "thread";

function choosing(node: FlameNode): State {
	return {
		row: node.node,
		...(isFunction(node) && { function: node.function, module: node.module }),
	};
}

function Outline({ box: { left, right, top }, kind }: { box: Box; kind: string }) {
	return <div class={`outline ${kind}`} style={{ left, top, width: right - left }} />;
}

function Frames({ flame, asked }: { flame: Flame; asked: FlameQuery }) {
	const { state, go, palette } = useSession();
	const scroller = useRef<HTMLDivElement>(null);
	const size = useSize(scroller);
	const [scrollTop, setScrollTop] = useState(0);
	const [pointer, setPointer] = useState<{ x: number; y: number; box?: Box }>();
	const zoom = asked.zoom ?? 0;
	const boxes = useMemo(() => layOut(flame.nodes, zoom, size.width), [flame, zoom, size.width]);
	const selected = boxes.find(({ node }) => node.node === (state.row ?? zoom));
	const hovered = pointer?.box && boxes.includes(pointer.box) ? pointer.box : undefined;
	const costs = { whole: flame.whole, measure: asked.measure };

	const draw = useCallback(
		(pen: Pen) => {
			const isOnScreen = ({ top }: Box) =>
				top > scrollTop - FRAME_PX && top < scrollTop + size.height;
			pen.translate(0, -scrollTop);
			drawFlame(pen, boxes.filter(isOnScreen), palette);
		},
		[boxes, palette, scrollTop, size.height],
	);

	const selectedTop = selected?.top;
	useLayoutEffect(() => {
		if (selectedTop !== undefined)
			reveal(scroller.current, selectedTop, selectedTop + FRAME_PX);
	}, [selectedTop]);

	const select = (box?: Box) => box && go(choosing(box.node), "adjustment");
	const zoomTo = (box?: Box) => box && go({ ...choosing(box.node), zoom: box.node.node });
	const boxUnder = (event: MouseEvent) => {
		const { x, y } = locate(event);
		return boxAt(boxes, x, y);
	};
	const onKeyDown = (event: KeyboardEvent) => {
		const moves = Object.entries(selected ? neighboursOf(boxes, selected) : {});
		handleKey(event, {
			...Object.fromEntries(moves.map(([key, box]) => [key, () => select(box)])),
			Enter: () => zoomTo(selected),
			Escape: zoom ? () => zoomTo(boxes[0]) : undefined,
		});
	};

	return (
		<>
			<div
				ref={scroller}
				class="flame"
				role="application"
				aria-label="Flame graph"
				tabIndex={0}
				onKeyDown={onKeyDown}
				onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
			>
				<div
					style={{
						height: boxes.reduce((end, { top }) => Math.max(end, top), 0) + FRAME_PX,
					}}
					onPointerMove={(event) =>
						setPointer({ x: event.clientX, y: event.clientY, box: boxUnder(event) })
					}
					onPointerLeave={() => setPointer(undefined)}
					onClick={(event) => select(boxUnder(event))}
					onDblClick={(event) => zoomTo(boxUnder(event))}
				>
					<Canvas {...size} draw={draw} />
					{selected && selected.top > 0 && <Outline box={selected} kind="selected" />}
					{hovered && <Outline box={hovered} kind="hovered" />}
				</div>
			</div>
			{selected && (
				<FunctionBar
					name={selected.node.function}
					module={selected.node.module}
					isFunction={isFunction(selected.node)}
				>
					<CostOf cost={selected.node} {...costs} />
				</FunctionBar>
			)}
			{pointer && hovered && (
				<Tooltip x={pointer.x} y={pointer.y} side="right">
					<h2>{printable(hovered.node.function)}</h2>
					<p class="faint">{printable(hovered.node.module)}</p>
					<CostOf cost={hovered.node} {...costs} />
					<p class="faint">Double-click to zoom</p>
				</Tooltip>
			)}
		</>
	);
}

export function FlameGraph() {
	const session = useSession();
	const { invert, search, zoom } = session.state;
	const asked = { ...stackQueryOf(session), invert, search, zoom, width: screen.width };

	return (
		<Awaited result={useQuery("flame", asked)}>
			{({ answer, asked }) =>
				answer.nodes[0]?.total ? (
					<Frames flame={answer} asked={asked} />
				) : (
					<Notice>
						{asked.search ? "No function matches." : "There are no stacks here."}
					</Notice>
				)
			}
		</Awaited>
	);
}
