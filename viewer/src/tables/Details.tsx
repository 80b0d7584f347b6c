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

/** Its name, or else its first figure: "CPU 1". */
export function titleOf({ columns, whole }: Table, { cells }: Row): string {
	const index = columns.findLastIndex(({ title, type }) => title && type === "text");
	const first = columns.findIndex(({ title }) => title);
	const { title, type = "text" } = columns[first] ?? {};
	return asText(cells[index]) ?? `${title ?? ""} ${formatCell(type, cells[first], whole)}`;
}

/** Innermost first, as everywhere else. */
function FoldedStack({ text }: { text: string }) {
	return (
		<ol class="stack" aria-label="Stack">
			{text
				.split(";")
				.toReversed()
				.map((name, index) => (
					<li key={index} title={printable(name)}>
						<span class="cut">{printable(name)}</span>
					</li>
				))}
		</ol>
	);
}

/** All that `--json` has of a row, nested tables included. */
export function RowFacts({ table, row, isNested }: { table: Table; row: Row; isNested?: boolean }) {
	const title = isNested ? undefined : titleOf(table, row);
	const keyed = table.columns.flatMap(({ key, type, role }, index) => {
		const cell = row.cells[index];
		const isShown = key && role !== "depth" && cell !== title && cell !== null && cell !== "";
		if (!isShown) return [];
		const hasTwin = table.columns.some((other) => `${other.key ?? ""}_ns` === key);
		return [
			{ name: nameOfKey(key) + (hasTwin ? " time" : ""), type, cell, nested: asTable(cell) },
		];
	});
	const stack = asText(keyed.find(({ name }) => name === "stack")?.cell);

	return (
		<>
			<Facts
				facts={keyed
					.filter(({ name, nested }) => !nested && name !== "stack")
					.map(({ name, type, cell }) => [name, formatCell(type, cell, table.whole)])}
			/>
			{stack && <FoldedStack text={stack} />}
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
