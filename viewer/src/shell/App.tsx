import { useEffect } from "preact/hooks";

import { printable } from "../format";
import { useQuery } from "../query";
import { SessionContext } from "../session";
import { useAddress } from "../state";
import { useTheme } from "../theme";
import { RoomButton } from "../timeline/Splitter";
import { SpotCard } from "../timeline/SpotCard";
import { Timeline } from "../timeline/Timeline";
import { Awaited } from "../ui/Awaited";
import { Header } from "./Header";
import { Pane } from "./Pane";
import { Tabs } from "./Tabs";

export function App() {
	const [state, go] = useAddress();
	const palette = useTheme(state.theme);
	const result = useQuery("overview", {});
	const file = result.latest?.answer.file;

	useEffect(() => {
		if (file) document.title = `${printable(file)} – dwell`;
	}, [file]);

	return (
		<Awaited result={result}>
			{({ answer: overview }) => (
				<SessionContext.Provider value={{ overview, state, go, palette }}>
					<Header />
					{overview.duration_ns > 0 && <Timeline />}
					<div class="tab-bar">
						<Tabs />
						{overview.duration_ns > 0 && <RoomButton />}
					</div>
					<div class="beside">
						<Pane />
						<SpotCard />
					</div>
				</SessionContext.Provider>
			)}
		</Awaited>
	);
}
