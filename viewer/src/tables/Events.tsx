import { useState } from "preact/hooks";

import type { Cell, CellType, Event } from "../api";
import { formatCell, formatTime, printable } from "../format";
import { useQuery } from "../query";
import { filterOf, type Session, useSession } from "../session";
import { contentOf } from "../state";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { Facts } from "../ui/Facts";
import { Grid, type GridColumn, pageAround } from "../ui/Grid";
import { type Lead, leadsAmong } from "../ui/Leads";
import { Stack } from "../ui/Stack";
import { Details, nameOfKey } from "./Details";
import { asNumber } from "./fields";
import { placeOf } from "./places";

/** The room to scroll into while there are more. */
const MORE_ROWS = 200;

/** Its type has a column of its own. */
const wordsOf = ({ text, type }: Event) => text.replace(`-- ${type}`, "").trimStart();

const text = (title: string, width: string, of: (event: Event) => string | null | undefined) => ({
	title,
	width,
	cell: (event: Event) => {
		const words = printable(of(event) ?? "");
		return <span title={words}>{words}</span>;
	},
});

const COLUMNS: GridColumn<Event>[] = [
	{
		title: "Time",
		width: "16ch",
		isNumeric: true,
		cell: (event) => formatTime(event.time_ns, 1),
	},
	{ title: "CPU", width: "6ch", isNumeric: true, cell: (event) => event.cpu },
	{ title: "TID", width: "9ch", isNumeric: true, cell: (event) => event.tid },
	text("Thread", "17ch", (event) => event.comm),
	text("Type", "16ch", (event) => event.type),
	text("Event", "minmax(24ch, 3fr)", wordsOf),
	text("Innermost frame", "minmax(16ch, 1fr)", (event) => event.stack?.[0]?.function),
];

function typeOfKey(key: string): CellType {
	if (/^(time|since|started|began)_ns$/.test(key)) return "time";
	return key.endsWith("_ns") ? "ns" : key.endsWith("bytes") ? "bytes" : "id";
}

function factsOf(event: Event) {
	return Object.entries(event)
		.filter(([key, value]) => key !== "text" && typeof value !== "object" && value !== "")
		.map(
			([key, value]) => [nameOfKey(key), formatCell(typeOfKey(key), value as Cell)] as const,
		);
}

/** An event that took time is stamped at its end. */
function leadsOf({ overview }: Session, event: Event): Lead[] {
	const from_ns = Math.max(0, event.time_ns - (asNumber(event.duration_ns) ?? 0));
	return leadsAmong({
		Timeline: placeOf(overview, "events", { ...event, from_ns, to_ns: event.time_ns }),
	});
}

export function Events() {
	const session = useSession();
	const { state, go } = session;
	const [first, setFirst] = useState(state.row ?? 0);
	const result = useQuery("events", {
		...filterOf(state),
		types: state.type ? [state.type] : [],
		search: state.search,
		native: state.native,
		...pageAround(first),
	});

	return (
		<Awaited result={result}>
			{({ answer: { events, has_more }, asked: { offset } }) => {
				const rowAt = (position: number) => events[position - offset];
				const selected = rowAt(state.row ?? -1);
				if (!events.length && !offset) return <Notice>No event matches.</Notice>;
				return (
					<div class="beside">
						<Grid
							label="events"
							columns={COLUMNS}
							count={offset + events.length + (has_more ? MORE_ROWS : 0)}
							rowAt={rowAt}
							content={contentOf(state)}
							selected={state.row}
							onSelect={(row) => go({ row }, "adjustment")}
							onOpen={(event) => go(leadsOf(session, event)[0]?.change ?? {})}
							onScroll={setFirst}
						/>
						{selected && (
							<Details title={selected.type} leads={leadsOf(session, selected)}>
								{selected.stack && <Stack frames={selected.stack} />}
								<Facts facts={factsOf(selected)} />
							</Details>
						)}
					</div>
				);
			}}
		</Awaited>
	);
}
