import { useSession } from "../session";
import type { State } from "../state";

/** A way on from something that is selected. */
export interface Lead {
	title: string;
	change: State;
}

/** Those that apply, by their titles. */
export function leadsAmong(changes: Record<string, State | false | undefined>): Lead[] {
	return Object.entries(changes).flatMap(([title, change]) =>
		change ? [{ title, change }] : [],
	);
}

export function Leads({ leads }: { leads: Lead[] }) {
	const { go } = useSession();
	return (
		<div class="leads">
			{leads.map(({ title, change }) => (
				<button key={title} onClick={() => go(change)}>
					{title}
				</button>
			))}
		</div>
	);
}
