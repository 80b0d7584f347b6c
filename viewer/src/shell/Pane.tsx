import { useSession } from "../session";
import { Callers } from "../stacks/Callers";
import { FlameGraph } from "../stacks/FlameGraph";
import { Source } from "../stacks/Source";
import { StackBar } from "../stacks/StackBar";
import { WithFunction } from "../stacks/WithFunction";
import { Events } from "../tables/Events";
import { Report } from "../tables/Report";
import { ReportBar } from "../tables/ReportBar";
import { Summary } from "../tables/Summary";
import { isStackView, presentView } from "../views";

function Content({ view }: { view: string }) {
	switch (view) {
		case "summary":
			return <Summary />;
		case "events":
			return <Events />;
		case "flame":
			return <FlameGraph />;
		case "callers":
			return <WithFunction view={Callers} />;
		case "source":
			return <WithFunction view={Source} />;
		default:
			return <Report view={view} />;
	}
}

/** What lies below the tabs. */
export function Pane() {
	const { overview, state } = useSession();
	const view = presentView(overview, state);
	const Bar = isStackView(view) ? StackBar : ReportBar;

	return (
		<main role="tabpanel">
			{view !== "summary" && <Bar view={view} />}
			<Content key={view} view={view} />
		</main>
	);
}
