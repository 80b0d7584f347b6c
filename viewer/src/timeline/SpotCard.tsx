import type { Point } from "../api";
import { useSession } from "../session";
import { LeadButtons } from "../tables/LeadButtons";
import { PointFacts } from "./PointFacts";
import type { TrackRow } from "./rows";
import { NO_SPOT, pointLeads } from "./spot";

export function SpotCard({ row, point }: { row: TrackRow; point: Point }) {
	const session = useSession();
	return (
		<aside class="details spot" aria-label="On the timeline">
			<button
				class="close"
				aria-label="Close"
				onClick={() => session.go(NO_SPOT, "adjustment")}
			>
				×
			</button>
			<LeadButtons leads={pointLeads(session, row, point)} />
			<PointFacts name={row.name} point={point} />
		</aside>
	);
}
