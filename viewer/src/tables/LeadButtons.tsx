import { useSession } from "../session";
import type { Lead } from "./leads";

export function LeadButtons({ leads }: { leads: Lead[] }) {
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
