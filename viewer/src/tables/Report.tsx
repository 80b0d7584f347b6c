/* Any view of `dwell report`, or `dwell why`: sorted, searched and paged by the server. */
import { useState } from "preact/hooks";

import type { Row, Table, TableQuery } from "../api";
import { toggled } from "../parameters";
import { useQuery } from "../query";
import { filterOf, type Session, useSession } from "../session";
import { contentOf } from "../state";
import { stackQueryOf } from "../stacks/query";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { Grid, pageAround } from "../ui/Grid";
import { findView, isStackView } from "../views";
import { Caption, linesOf } from "./Caption";
import { gridColumns } from "./columns";
import { Details, RowFacts, titleOf } from "./Details";
import { depthOf, fieldsOf, functionOf } from "./fields";
import { listLeads } from "./leads";
import { sortable } from "./sorting";

const SLOWEST_CASES = 1000;
/** Deep trees move left by this many levels at a time. */
const INDENT_STEP = 20;
const SCREEN_ROWS = 50;

function queryOf(session: Session, view: string): Omit<TableQuery, "limit"> {
	const { overview, state } = session;
	const { sort, ascending, search, on, native } = state;
	const takes = findView(overview, view)?.takes ?? [];
	const common = { view, sort, ascending, toggled: state.toggled, search, native };

	if (isStackView(view))
		return { ...stackQueryOf(session), ...common, invert: view === "tree" && state.invert };
	return {
		...filterOf(state),
		...common,
		...(state.slowest && takes.includes("slowest")
			? { slowest: SLOWEST_CASES, on }
			: { by_name: state.by_name && takes.includes("by_name") }),
		...(view === "why" && {
			chain: state.chain && !state.by_process,
			section: state.by_process ? "processes" : "path",
		}),
	};
}

interface RowsProps {
	view: string;
	table: Table;
	offset: number;
	first: number;
	onScroll: (position: number) => void;
}

function Rows({ view, table, offset, first, onScroll }: RowsProps) {
	const session = useSession();
	const { state, go } = session;
	const rowAt = (position: number) => table.rows[position - offset];
	const position = state.row ?? -1;
	const selected = rowAt(position);
	const leadsOf = (row: Row) => {
		// A step of time lasts until the next.
		const next = table.rows.find(({ index }) => index === row.index + 1);
		const to_ns = next && fieldsOf(table, next).time_ns;
		return listLeads(session, view, { to_ns, ...fieldsOf(table, row) });
	};
	const select = (at: number) => {
		const row = rowAt(at);
		const fields = row && isStackView(view) && functionOf(fieldsOf(table, row));
		go({ row: at, ...fields }, "adjustment");
	};
	const onToggle = (row: Row) => go({ toggled: toggled(state.toggled, row.index) }, "adjustment");

	const leave = (row: Row) => {
		const parent = table.rows.findLastIndex(
			(other, i) => i + offset < position && depthOf(table, other) < depthOf(table, row),
		);
		if (row.is_open) onToggle(row);
		else if (parent >= 0) select(parent + offset);
	};
	const enter = (row: Row) => {
		if (row.is_open) select(position + 1);
		else if (row.is_open === false) onToggle(row);
	};

	const onScreen = table.rows.slice(Math.max(0, first - offset)).slice(0, SCREEN_ROWS);
	const shallowest = Math.min(...onScreen.map((row) => depthOf(table, row)));
	const baseDepth = onScreen.length ? shallowest - (shallowest % INDENT_STEP) : 0;
	const asShares = isStackView(view) && state.percent;

	return (
		<div class="beside">
			<Grid
				label={view}
				columns={sortable(session, gridColumns(table, { asShares, baseDepth, onToggle }))}
				count={table.row_count}
				rowAt={rowAt}
				content={contentOf(state)}
				selected={state.row}
				onSelect={select}
				onOpen={(row) => go(leadsOf(row)[0]?.change ?? {})}
				onScroll={onScroll}
				keys={
					selected && {
						ArrowLeft: () => leave(selected),
						ArrowRight: () => enter(selected),
					}
				}
			/>
			{selected && (
				<Details title={titleOf(table, selected)} leads={leadsOf(selected)}>
					<RowFacts table={table} row={selected} />
				</Details>
			)}
		</div>
	);
}

export function Report({ view }: { view: string }) {
	const session = useSession();
	const [first, setFirst] = useState(session.state.row ?? 0);
	const result = useQuery("table", { ...queryOf(session, view), ...pageAround(first) });

	return (
		<Awaited result={result}>
			{({ answer: table, asked: { offset = 0, search } }) =>
				table.row_count ? (
					<>
						<Caption text={table.caption} />
						<Rows {...{ view, table, offset, first }} onScroll={setFirst} />
					</>
				) : (
					<Notice>
						{search
							? "No row matches the search."
							: linesOf(table.caption).join(" ") || "There are none here."}
					</Notice>
				)
			}
		</Awaited>
	);
}
