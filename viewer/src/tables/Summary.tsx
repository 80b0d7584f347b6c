/* The first screen. The top functions and waits come first, as the rest can take far longer. */
import type { ComponentChildren } from "preact";

import type { Table } from "../api";
import { capitalised } from "../format";
import { type Result, useQuery } from "../query";
import { filterOf, findMeasure, useSession } from "../session";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { findView, openView } from "../views";
import { Caption } from "./Caption";
import { gridColumns } from "./columns";
import { asTable, asText, type Fields, fieldsOf } from "./fields";
import { listLeads } from "./leads";
import { LinkTable } from "./LinkTable";

const TOP_ROWS = 7;

/** The sections of `dwell report` that get a card, and the view that says more. */
const SECTIONS: Record<string, { title: string; view: string } | undefined> = {
	waits: { title: "Waits on the critical path", view: "why" },
	processes: { title: "Busiest processes", view: "processes" },
	kernel: { title: "In the kernel", view: "syscalls" },
	heap: { title: "Heap", view: "heap" },
};

interface CardProps {
	title: string;
	view: string;
	children: ComponentChildren;
}

function Card({ title, view, children }: CardProps) {
	const { state, go } = useSession();
	return (
		<section class="card">
			<h2>
				<button onClick={() => go(openView(state, view))}>{title}</button>
			</h2>
			{children}
		</section>
	);
}

function useTop(view: string): Result<"table"> {
	const { overview, state } = useSession();
	return useQuery("table", {
		...filterOf(state),
		view,
		measure: view === "functions" ? findMeasure(overview).name : undefined,
		native: state.native,
		by_name: view === "waits",
		limit: TOP_ROWS,
	});
}

function TopCard({ view, result }: { view: string; result: Result<"table"> }) {
	const session = useSession();
	const { state } = session;
	const title = `Top ${view}`;
	const measure = result.latest?.asked.measure;
	const follow = (fields: Fields) => {
		const leads = listLeads({ ...session, state: { ...state, measure } }, view, fields);
		return { measure, ...leads.find((lead) => lead.title === "Stacks")?.change };
	};

	return (
		<Card title={title} view={view}>
			<Awaited result={result}>
				{({ answer: table }) =>
					table.row_count ? (
						<LinkTable
							label={title}
							table={table}
							columns={gridColumns(table, { without: ["median_ns", "p99_ns"] })}
							follow={follow}
						/>
					) : (
						<Notice>There are none here.</Notice>
					)
				}
			</Awaited>
		</Card>
	);
}

function SectionCard({ name, table }: { name: string; table: Table }) {
	const { overview, state } = useSession();
	const { title, view } = SECTIONS[name] ?? { title: capitalised(name), view: "summary" };
	const follow = (fields: Fields) => {
		const named = findView(overview, asText(fields.view) ?? "")?.name;
		return {
			...openView(state, named ?? view),
			search: asText(fields.label)?.replace(/ \*$/, ""),
		};
	};

	return (
		<Card title={title} view={view}>
			<Caption text={table.caption} />
			{table.columns.some((column) => column.title) && (
				<LinkTable label={title} table={table} follow={follow} />
			)}
		</Card>
	);
}

export function Summary() {
	const { state } = useSession();
	const [functions, waits] = [useTop("functions"), useTop("waits")];
	const asked = { ...filterOf(state), view: "summary", native: state.native, limit: 100 };
	const result = useQuery("table", functions.isStale || waits.isStale ? null : asked);
	const summary = result.latest?.answer;
	const sections = (summary?.rows ?? []).flatMap((row) => {
		const { section, rows } = summary ? fieldsOf(summary, row) : {};
		const table = asTable(rows);
		return table ? [{ name: asText(section) ?? "", table }] : [];
	});

	return (
		<div class="summary">
			<Awaited result={result}>
				{() => (
					<Caption
						text={sections.find(({ name }) => name === "overview")?.table.caption}
					/>
				)}
			</Awaited>
			<TopCard view="functions" result={functions} />
			<TopCard view="waits" result={waits} />
			{sections
				.filter(({ name }) => name in SECTIONS)
				.map((section) => (
					<SectionCard key={section.name} {...section} />
				))}
		</div>
	);
}
