import type { ComponentChildren } from "preact";

import { useSession } from "../session";
import type { State } from "../state";

interface Props {
	label: string;
	/** What closing it changes. */
	close: State;
	children: ComponentChildren;
}

/** A column at the side of the lower pane. */
export function Panel({ label, close, children }: Props) {
	const { go } = useSession();
	return (
		<aside class="panel" aria-label={label}>
			<button class="close" aria-label="Close" onClick={() => go(close, "adjustment")}>
				×
			</button>
			{children}
		</aside>
	);
}
