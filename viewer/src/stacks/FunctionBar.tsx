import type { ComponentChildren } from "preact";

import type { Cost } from "../api";
import { formatCell, formatShare, printable } from "../format";
import { findMeasure, useSession } from "../session";
import { Leads } from "../ui/Leads";
import { listLeads } from "../tables/leads";
import { presentView } from "../views";
import type { FunctionProps } from "./WithFunction";

interface CostProps {
	cost: Cost;
	whole: number;
	measure: string | undefined;
}

export function CostOf({ cost, whole, measure }: CostProps) {
	const { unit } = findMeasure(useSession().overview, measure);
	const describe = (part: number) => `${formatCell(unit, part)} (${formatShare(part, whole)})`;
	return (
		<span class="cost">
			<span class="faint">total</span> {describe(cost.total)} <span class="faint">self</span>{" "}
			{describe(cost.self)}
		</span>
	);
}

interface Props extends FunctionProps {
	isFunction?: boolean;
	/** Its cost. */
	children: ComponentChildren;
}

/** One function, and the other views of it. */
export function FunctionBar({ name, module, isFunction = true, children }: Props) {
	const session = useSession();
	const view = presentView(session.overview, session.state);
	const leads = isFunction ? listLeads(session, view, { function: name, module }) : [];

	return (
		<div class="bar function" aria-live="polite">
			<strong class="cut" title={printable(name)}>
				{printable(name)}
			</strong>
			<span class="faint">{printable(module ?? "")}</span>
			{children}
			<span class="spacer" />
			<Leads leads={leads} />
		</div>
	);
}
