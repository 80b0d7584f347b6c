import type { Table } from "../api";
import { useQuery } from "../query";
import { useSession } from "../session";
import { gridColumns } from "../tables/columns";
import { asNumber, asText, fieldsOf, functionOf } from "../tables/fields";
import { LinkTable } from "../tables/LinkTable";
import { sortable } from "../tables/sorting";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { CostOf, FunctionBar } from "./FunctionBar";
import { stackQueryOf } from "./query";
import type { FunctionProps } from "./WithFunction";

const MAX_NEIGHBOURS = 10_000;

function only(table: Table, relation: string): Table {
	return {
		...table,
		rows: table.rows.filter((row) => fieldsOf(table, row).relation === relation),
	};
}

function Neighbours({ title, table }: { title: string; table: Table }) {
	const session = useSession();
	const options = { without: ["relation", "self"], asShares: session.state.percent };

	return (
		<section class="card">
			<h2>{title}</h2>
			{table.rows.length ? (
				<LinkTable
					label={title}
					table={table}
					columns={sortable(session, gridColumns(table, options))}
					follow={functionOf}
				/>
			) : (
				<Notice>None.</Notice>
			)}
		</section>
	);
}

export function Callers({ name }: FunctionProps) {
	const session = useSession();
	const { sort, ascending } = session.state;
	const result = useQuery("table", {
		...stackQueryOf(session),
		...{ view: "callers", function: name, sort, ascending, limit: MAX_NEIGHBOURS },
	});

	return (
		<Awaited result={result}>
			{({ answer: table, asked }) => (
				<>
					{only(table, "function").rows.map((row) => {
						const fields = fieldsOf(table, row);
						return (
							<FunctionBar
								key={row.index}
								name={asText(fields.function) ?? name}
								module={asText(fields.module)}
							>
								<CostOf
									cost={{
										self: asNumber(fields.self) ?? 0,
										total: asNumber(fields.total) ?? 0,
									}}
									whole={table.whole}
									measure={asked.measure}
								/>
							</FunctionBar>
						);
					})}
					<div key={asked.function} class="halves">
						<Neighbours title="Called by" table={only(table, "caller")} />
						<Neighbours title="Calls" table={only(table, "callee")} />
					</div>
				</>
			)}
		</Awaited>
	);
}
