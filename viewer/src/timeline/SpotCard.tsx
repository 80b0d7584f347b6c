import { useSession } from "../session";
import { Panel } from "../ui/Panel";
import { Leads } from "../ui/Leads";
import { PointFacts } from "./PointFacts";
import { NO_SPOT, pointLeads, useSpot } from "./spot";

export function SpotCard() {
	const session = useSession();
	const { asked, answer: point } = useSpot().latest ?? {};
	const track = asked && session.overview.tracks.find(({ id }) => id === asked.track);

	if (!track || !point?.title) return null;
	return (
		<Panel label="On the timeline" close={NO_SPOT}>
			<Leads leads={pointLeads(session, track, point)} />
			<PointFacts name={track.name} point={point} />
		</Panel>
	);
}
