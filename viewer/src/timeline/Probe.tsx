/* What the pointer finds on the lanes. It has a canvas of its own, as it changes at every move. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import type { Point } from "../api";
import { type Result, useQuery } from "../query";
import { useSession } from "../session";
import { Canvas, type Pen } from "../ui/Canvas";
import { Tooltip } from "../ui/Tooltip";
import { MARGIN_PX } from "./drawLane";
import { drawPoint, drawSpot } from "./drawMarks";
import { PointFacts } from "./PointFacts";
import { MARKER_PX, type RowFinder, type TrackRow } from "./rows";
import type { Stage } from "./scene";
import { type Pointer, Surface } from "./Surface";
import { around } from "./viewport";

export interface Found {
	row: TrackRow;
	point: Point;
}

/** A point that has something to show, with its row. */
export function foundAt({ latest }: Result<"point">, rowOf: RowFinder): Found | undefined {
	const row = latest && rowOf(latest.asked.track);
	return row && latest.answer.title !== null ? { row, point: latest.answer } : undefined;
}

interface Props {
	stage: Stage;
	spot?: Found;
	/** With the pointer's place, as a share of the width. */
	onAnchor: (share: number) => void;
	/** The lanes. */
	children: ComponentChildren;
}

export function Probe({ stage, spot, onAnchor, children }: Props) {
	const { overview, state, go, palette } = useSession();
	const { rows, rowOf, topOf, view, x, width, height } = stage;
	const [pointer, setPointer] = useState<Pointer>();

	const columnAt = (left: number, y: number) => {
		const row = rows.find((one) => y >= topOf(one) && y < topOf(one) + one.height);
		const from = Math.max(0, Math.floor(x.invert(Math.floor(left))));
		const to = Math.max(from + 1, Math.floor(x.invert(Math.floor(left) + 1)));
		if (!row) return undefined;
		const level = Math.max(0, Math.floor((y - topOf(row) - MARGIN_PX) / MARKER_PX));
		return {
			track: row.track.id,
			from,
			to,
			depth: row.track.kind === "markers" ? level : undefined,
		};
	};
	const column = pointer && columnAt(pointer.x, pointer.y);
	const hovered = foundAt(
		useQuery("point", column ? { ...column, native: state.native } : null),
		rowOf,
	);

	const draw = (pen: Pen) => {
		const scene = { ...stage, pen, palette };
		for (const found of [spot, hovered]) if (found) drawPoint(scene, found.row, found.point);
		if (spot) drawSpot(scene, spot.row, state.spot_from ?? 0, state.spot_to ?? 0);
	};
	const onHover = (place: Pointer | undefined) => {
		setPointer(place);
		onAnchor(place ? place.x / width : 0.5);
	};
	const onClick = (left: number, y: number) => {
		const at = columnAt(left, y);
		go(
			{ spot: at?.track, spot_from: at?.from, spot_to: at?.to, spot_depth: at?.depth },
			"adjustment",
		);
	};
	const onOpen = () =>
		hovered && go(around(hovered.point.from_ns, hovered.point.to_ns, overview.duration_ns));

	return (
		<>
			<Surface {...{ view, x, width, onHover, onClick, onOpen }}>
				{children}
				<Canvas width={width} height={height} draw={draw} />
			</Surface>
			{pointer && hovered && (
				<Tooltip
					x={pointer.clientX}
					y={pointer.clientY}
					side={hovered.point.wait ? "left" : "right"}
				>
					<PointFacts name={hovered.row.name} point={hovered.point} isBrief />
				</Tooltip>
			)}
		</>
	);
}
