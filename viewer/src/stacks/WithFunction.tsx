import type { FunctionComponent } from "preact";

import { useQuery } from "../query";
import { useSession } from "../session";
import { asText, fieldsOf } from "../tables/fields";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { stackQueryOf } from "./query";

export interface FunctionProps {
	name: string;
	module?: string;
}

/** Shows a view of the chosen function or, until one is chosen, of the costliest that is found. */
export function WithFunction({ view: View }: { view: FunctionComponent<FunctionProps> }) {
	const session = useSession();
	const { function: chosen, module, search } = session.state;
	const top = useQuery(
		"table",
		chosen ? null : { ...stackQueryOf(session), view: "functions", search, limit: 1 },
	);

	if (chosen) return <View name={chosen} module={module} />;
	return (
		<Awaited result={top}>
			{({ answer: table }) => {
				const fields = table.rows[0] && fieldsOf(table, table.rows[0]);
				const name = asText(fields?.function);
				if (!name)
					return (
						<Notice>
							{search ? "No function matches." : "There are no stacks here."}
						</Notice>
					);
				return <View name={name} module={asText(fields?.module)} />;
			}}
		</Awaited>
	);
}
