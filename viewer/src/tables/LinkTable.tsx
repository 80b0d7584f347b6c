import type { Row, Table } from "../api";
import { useSession } from "../session";
import { contentOf, type State } from "../state";
import { Grid, type GridColumn } from "../ui/Grid";
import { gridColumns } from "./columns";
import { type Fields, fieldsOf } from "./fields";

interface Props {
	label: string;
	table: Table;
	columns?: GridColumn<Row>[];
	follow: (fields: Fields) => State | undefined;
}

/** A table that is all there, in which a click on a row leads somewhere. */
export function LinkTable({ label, table, columns = gridColumns(table), follow }: Props) {
	const { state, go } = useSession();
	return (
		<Grid
			label={label}
			columns={columns}
			content={contentOf(state)}
			count={table.rows.length}
			rowAt={(position) => table.rows[position]}
			onOpen={(row) => go(follow(fieldsOf(table, row)) ?? {})}
		/>
	);
}
