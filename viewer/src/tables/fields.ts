import type { Row, Table } from "../api";

/** A row's cells by their keys, as `--json` has them. */
export type Fields = Record<string, unknown>;

export function fieldsOf({ columns }: Table, { cells }: Row): Fields {
	return Object.fromEntries(columns.flatMap(({ key }, i) => (key ? [[key, cells[i]]] : [])));
}

export const asText = (value: unknown) => (typeof value === "string" && value ? value : undefined);

export const asNumber = (value: unknown) => (typeof value === "number" ? value : undefined);

export const asTable = (value: unknown) =>
	typeof value === "object" && value ? (value as Table) : undefined;

export const functionOf = (fields: Fields) => ({
	function: asText(fields.function),
	module: asText(fields.module),
});

export function depthOf({ columns }: Table, { cells }: Row): number {
	return asNumber(cells[columns.findIndex(({ role }) => role === "depth")]) ?? 0;
}
