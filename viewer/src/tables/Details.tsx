import type { ComponentChildren } from "preact";

import type { Row, Table } from "../api";
import { capitalised, formatCell, printable } from "../format";
import { Facts } from "../ui/Facts";
import { Panel } from "../ui/Panel";
import { asTable, asText } from "./fields";
import { type Lead, Leads } from "../ui/Leads";

interface Props {
	title: string;
	leads: Lead[];
	children: ComponentChildren;
}

/** The panel beside a selected row. */
export function Details({ title, leads, children }: Props) {
	return (
		<Panel label="Details" close={{ row: undefined }}>
			<h2>{printable(title)}</h2>
			<Leads leads={leads} />
			{children}
		</Panel>
	);
}

/** "latency_max_ns" is "latency max". */
export const nameOfKey = (key: string) => key.replace(/_ns$/, "").replaceAll("_", " ");

export function titleOf({ columns }: Table, { cells }: Row): string {
	const index = columns.findLastIndex(({ title, type }) => title && type === "text");
	return asText(cells[index]) ?? "Row";
}

/** All that `--json` has of a row, nested tables included. */
export function RowFacts({ table, row, isNested }: { table: Table; row: Row; isNested?: boolean }) {
	const title = isNested ? undefined : titleOf(table, row);
	const keyed = table.columns.flatMap(({ key, type, role }, index) => {
		const cell = row.cells[index];
		const isShown = key && role !== "depth" && cell !== title && cell !== null && cell !== "";
		return isShown ? [{ name: nameOfKey(key), type, cell, nested: asTable(cell) }] : [];
	});

	return (
		<>
			<Facts
				facts={keyed
					.filter(({ nested }) => !nested)
					.map(({ name, type, cell }) => [name, formatCell(type, cell, table.whole)])}
			/>
			{keyed.map(
				({ name, nested }) =>
					nested &&
					nested.rows.length > 0 && (
						<section key={name}>
							<h3>{capitalised(name)}</h3>
							{nested.rows.map((inner) => (
								<RowFacts key={inner.index} table={nested} row={inner} isNested />
							))}
						</section>
					),
			)}
		</>
	);
}
