import { useState } from "preact/hooks";

import type { Cell, CellType, Event } from "../api";
import { formatCell, formatTime, printable } from "../format";
import { useQuery } from "../query";
import { filterOf, type Session, useSession } from "../session";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { Facts } from "../ui/Facts";
import { Grid, type GridColumn, pageAround } from "../ui/Grid";
import { Stack } from "../ui/Stack";
import { Details, nameOfKey } from "./Details";
import { asNumber } from "./fields";
import { type Lead, placeOf } from "./leads";

/** The room to scroll into while there are more. */
const MORE_ROWS = 200;

const text = (title: string, width: string, of: (event: Event) => string | null | undefined) => ({
	title,
	width,
	cell: (event: Event) => printable(of(event) ?? ""),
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
	text("Event", "minmax(24ch, 3fr)", (event) => event.text),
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
function leadsOf(session: Session, { type, tid, time_ns, duration_ns }: Event): Lead[] {
	const from_ns = Math.max(0, time_ns - (asNumber(duration_ns) ?? 0));
	const change = placeOf(session, "events", { type, tid, from_ns, to_ns: time_ns });
	return change ? [{ title: "Timeline", change }] : [];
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
							selected={state.row}
							onSelect={(row) => go({ row }, "adjustment")}
							onOpen={(event) => go(leadsOf(session, event)[0]?.change ?? {})}
							onScroll={setFirst}
						/>
						{selected && (
							<Details
								title={selected.text || selected.type}
								leads={leadsOf(session, selected)}
							>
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
