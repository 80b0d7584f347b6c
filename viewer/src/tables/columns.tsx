/* How the columns of a typed table look in a grid. */
import type { Column, Row, Table } from "../api";
import { formatCell, formatShare } from "../format";
import type { GridColumn } from "../ui/Grid";
import { asNumber, asTable, depthOf } from "./fields";

const INDENT_PX = 12;
const MAX_TEXT_CH = 28;
const MAX_MODULE_CH = 13;
const NESTED_ROWS = 4;
const NUMBER_CH: Partial<Record<Column["type"], number>> = { ns: 7, bytes: 8, share: 6, time: 10 };

export interface ColumnOptions {
	/** Shows a function's self and total as shares, and nothing else of them. */
	asShares?: boolean;
	/** Leaves out the columns with these keys. */
	without?: string[];
	/** The depth that is not indented. */
	baseDepth?: number;
	onToggle?: (row: Row) => void;
}

export function Share({ part, whole, text }: { part: number; whole: number; text?: string }) {
	return (
		<span class="share" style={{ "--part": `${whole && (100 * part) / whole}%` }}>
			{text ?? formatShare(part, whole)}
		</span>
	);
}

function cellText(table: Table, row: Row, index: number): string {
	const nested = asTable(row.cells[index]);
	if (!nested)
		return formatCell(table.columns[index]?.type ?? "text", row.cells[index], table.whole);

	const describe = (inner: Row) =>
		nested.columns
			.flatMap(({ title }, i) => (title ? cellText(nested, inner, i) : []))
			.join(" ");
	const more = nested.row_count - NESTED_ROWS;
	const parts = nested.rows.slice(0, NESTED_ROWS).map(describe);
	return (more > 0 ? [...parts, `${more} more`] : parts).join(", ");
}

/** The last text, with the row's branch before it and its detail after it. */
function mainCell(table: Table, row: Row, index: number, options: ColumnOptions) {
	const isTree = table.layout === "tree" || table.layout === "call_tree";
	const detail = cellText(
		table,
		row,
		table.columns.findIndex(({ role }, other) => role === "detail" && other !== index),
	);
	const indent = Math.max(0, depthOf(table, row) - (options.baseDepth ?? 0)) * INDENT_PX;
	const text = cellText(table, row, index);

	return (
		<span title={`${text}\n${detail}`.trim()} style={{ marginLeft: isTree ? indent : 0 }}>
			{isTree && (
				<span
					class="twisty"
					data-open={row.is_open === undefined ? undefined : String(row.is_open)}
					onClick={() => options.onToggle?.(row)}
					onDblClick={(event) => event.stopPropagation()}
				/>
			)}
			{text}
			{detail && <span class="detail">{detail}</span>}
		</span>
	);
}

/** Each with its index in the table. */
export function gridColumns(table: Table, options: ColumnOptions = {}) {
	const hasName = table.columns.some(({ title, type }) => title !== null && type === "text");
	const shown = table.columns
		.map((column, index) => ({ ...column, index }))
		.filter(
			({ title, key, role }) =>
				(title !== null || (role === "detail" && !hasName)) &&
				!options.without?.includes(key ?? ""),
		)
		.filter(({ type }) => !(options.asShares && type === "share"));
	const main = shown.findLast(({ type }) => type === "text" || type === "table");

	return shown.map(({ index, title, key, type, role }): GridColumn<Row> & { index: number } => {
		const isShare =
			type === "share" || (options.asShares && (key === "self" || key === "total"));
		const isNumeric = type !== "text" && type !== "table";
		const lengths = table.rows.map((row) => cellText(table, row, index).length);
		const length = Math.max((title?.length ?? 0) + 1, NUMBER_CH[type] ?? 0, ...lengths);
		const column = { index, title: title ?? "", isNumeric };
		const width = `calc(${Math.min(isNumeric ? length : length + 1, role === "module" ? MAX_MODULE_CH : MAX_TEXT_CH)}ch + var(--cell-padding))`;

		if (index === main?.index)
			return {
				...column,
				width: "minmax(24ch, 1fr)",
				cell: (row) => mainCell(table, row, index, options),
			};
		return {
			...column,
			width,
			cell: (row) => {
				const part = asNumber(row.cells[index]);
				const text = cellText(table, row, index);
				if (isShare && part !== undefined) return <Share part={part} whole={table.whole} />;
				return isNumeric ? (
					text
				) : (
					<span class={role === "module" ? "faint" : ""} title={text}>
						{text}
					</span>
				);
			},
		};
	});
}
