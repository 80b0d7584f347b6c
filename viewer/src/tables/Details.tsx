import type { ComponentChildren } from "preact";

import type { Row, Table } from "../api";
import { capitalised, formatCell, printable } from "../format";
import { useSession } from "../session";
import { Facts } from "../ui/Facts";
import { asTable, asText } from "./fields";
import { LeadButtons } from "./LeadButtons";
import type { Lead } from "./leads";

interface Props {
	title: string;
	leads: Lead[];
	children: ComponentChildren;
}

/** The panel beside a selected row. */
export function Details({ title, leads, children }: Props) {
	const { go } = useSession();
	return (
		<aside class="details" aria-label="Details">
			<button
				class="close"
				aria-label="Close"
				onClick={() => go({ row: undefined }, "adjustment")}
			>
				×
			</button>
			<h2>{printable(title)}</h2>
			<LeadButtons leads={leads} />
			{children}
		</aside>
	);
}

/** "latency_max_ns" is "latency max". */
export const nameOfKey = (key: string) => key.replace(/_ns$/, "").replaceAll("_", " ");

export function titleOf({ columns }: Table, { cells }: Row): string {
	const index = columns.findLastIndex(({ title, type }) => title && type === "text");
	return asText(cells[index]) ?? "Row";
}

/** All that `--json` has of a row, nested tables included. */
export function RowFacts({ table, row }: { table: Table; row: Row }) {
	const keyed = table.columns.flatMap(({ key, type, role }, index) => {
		const cell = row.cells[index];
		const isShown = key && role !== "depth" && cell !== null && cell !== "";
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
								<RowFacts key={inner.index} table={nested} row={inner} />
							))}
						</section>
					),
			)}
		</>
	);
}
