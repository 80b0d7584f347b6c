import type { Cost } from "../api";
import { formatCell, formatShare, printable } from "../format";
import { findMeasure, useSession } from "../session";
import { LeadButtons } from "../tables/LeadButtons";
import { listLeads } from "../tables/leads";
import { presentView } from "../views";
import type { FunctionProps } from "./WithFunction";

interface Props extends FunctionProps {
	cost: Cost;
	whole: number;
	measure: string | undefined;
	isFunction?: boolean;
}

export function CostOf({ cost, whole, measure }: Pick<Props, "cost" | "whole" | "measure">) {
	const { unit } = findMeasure(useSession().overview, measure);
	const describe = (part: number) => `${formatCell(unit, part)} (${formatShare(part, whole)})`;
	return (
		<span class="cost">
			<span class="faint">total</span> {describe(cost.total)} <span class="faint">self</span>{" "}
			{describe(cost.self)}
		</span>
	);
}

/** One function, its cost, and the other views of it. */
export function FunctionBar({ name, module, isFunction = true, ...cost }: Props) {
	const session = useSession();
	const view = presentView(session.overview, session.state);
	const leads = isFunction ? listLeads(session, view, { function: name, module }) : [];

	return (
		<div class="bar function" aria-live="polite">
			<strong class="cut" title={printable(name)}>
				{printable(name)}
			</strong>
			<span class="faint">{printable(module ?? "")}</span>
			<CostOf {...cost} />
			<span class="spacer" />
			<LeadButtons leads={leads.filter(({ change }) => change.view !== view)} />
		</div>
	);
}
