import type { Row } from "../api";
import type { Session } from "../session";
import type { GridColumn } from "../ui/Grid";

/** A click sorts amounts largest first and names from A; a second click turns that round. */
export function sortable(
	{ state, go }: Session,
	columns: (GridColumn<Row> & { index: number })[],
): GridColumn<Row>[] {
	return columns.map((column) => {
		const isSorted = state.sort === column.index;
		const ascending = isSorted ? !state.ascending : !column.isNumeric;
		return {
			...column,
			sorted: isSorted ? (state.ascending ? "ascending" : "descending") : undefined,
			onSort: () => go({ sort: column.index, ascending, toggled: state.toggled }),
		};
	});
}
