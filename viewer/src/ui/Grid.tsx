/* A list in columns, of any length: only the rows on screen exist. */
import type { ComponentChildren } from "preact";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";

import { handleKey, type Keys } from "./keys";
import { reveal, useSize } from "./useSize";

const ROW_PX = 22;
/** Browsers cannot scroll through more. */
const MAX_ROWS = 750_000;

export interface GridColumn<R> {
	title: string;
	/** A track size of CSS grids. */
	width: string;
	isNumeric?: boolean;
	sorted?: "ascending" | "descending";
	onSort?: () => void;
	cell: (row: R) => ComponentChildren;
}

export interface GridProps<R> {
	label: string;
	columns: GridColumn<R>[];
	count: number;
	/** Undefined while it has yet to come. */
	rowAt: (position: number) => R | undefined;
	selected?: number;
	/** It scrolls back to the top when this changes. */
	content?: string;
	onSelect?: (position: number) => void;
	/** At Enter and a double click; without onSelect, at any click. */
	onOpen?: (row: R) => void;
	/** With the first row on screen. */
	onScroll?: (position: number) => void;
	rowClass?: (row: R) => string;
	keys?: Keys;
}

export function Grid<R>(props: GridProps<R>) {
	const { columns, rowAt, onOpen, onScroll } = props;
	const count = Math.min(props.count, MAX_ROWS);
	const scroller = useRef<HTMLDivElement>(null);
	const pageRows = Math.ceil(useSize(scroller).height / ROW_PX);
	const [first, setFirst] = useState(0);
	const [cursor, setCursor] = useState<number>();
	const selected = props.onSelect ? props.selected : cursor;
	const select = props.onSelect ?? setCursor;
	const follow = useCallback(() => {
		const position = Math.floor((scroller.current?.scrollTop ?? 0) / ROW_PX);
		setFirst(position);
		onScroll?.(position);
	}, [onScroll]);

	useLayoutEffect(() => {
		scroller.current?.scrollTo(0, 0);
	}, [props.content]);
	useLayoutEffect(() => {
		// The heading covers one row.
		if (selected !== undefined)
			reveal(scroller.current, selected * ROW_PX, (selected + 2) * ROW_PX);
		follow();
	}, [selected, props.content, follow]);

	const move = (rows: number) => () =>
		select(Math.max(0, Math.min(count - 1, (selected ?? -1) + rows)));
	const open = (position = selected) => {
		const row = position === undefined ? undefined : rowAt(position);
		if (row) onOpen?.(row);
	};
	const keys = {
		ArrowDown: move(1),
		ArrowUp: move(-1),
		PageDown: move(pageRows - 2),
		PageUp: move(2 - pageRows),
		Home: move(-count),
		End: move(count),
		Enter: open,
		...props.keys,
	};

	const gridTemplateColumns = columns.map((column) => column.width).join(" ");
	const lines = [];
	for (let position = first; position < Math.min(count, first + pageRows + 1); position++) {
		const row = rowAt(position);
		if (!row) continue;
		lines.push(
			<div
				key={position}
				role="row"
				class={props.rowClass?.(row)}
				aria-rowindex={position + 2}
				aria-selected={position === selected}
				style={{ gridTemplateColumns, top: position * ROW_PX }}
				onClick={() => (props.onSelect ?? open)(position)}
				onDblClick={() => props.onSelect && open(position)}
			>
				{columns.map((column, index) => (
					<div key={index} role="gridcell" class={column.isNumeric ? "number" : ""}>
						{column.cell(row)}
					</div>
				))}
			</div>,
		);
	}

	return (
		<div
			ref={scroller}
			class={props.onSelect ? "grid" : "grid links"}
			role="grid"
			aria-label={props.label}
			aria-rowcount={count + 1}
			tabIndex={0}
			onScroll={follow}
			onKeyDown={(event) => handleKey(event, keys)}
		>
			<div role="row" class="heading" style={{ gridTemplateColumns }}>
				{columns.map(({ title, isNumeric, sorted, onSort }, index) => (
					<div
						key={index}
						role="columnheader"
						class={isNumeric ? "number" : ""}
						aria-sort={sorted}
					>
						{onSort ? <button onClick={onSort}>{title}</button> : title}
					</div>
				))}
			</div>
			<div role="rowgroup" style={{ height: count * ROW_PX }}>
				{lines}
			</div>
		</div>
	);
}

const PAGE_ROWS = 100;

/** The rows to ask for, given the first one on screen. */
export function pageAround(first: number): { offset: number; limit: number } {
	const offset = Math.max(0, Math.floor(first / PAGE_ROWS) - 1) * PAGE_ROWS;
	return { offset, limit: 3 * PAGE_ROWS };
}
