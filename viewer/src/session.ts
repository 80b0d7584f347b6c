import { createContext } from "preact";
import { useContext } from "preact/hooks";

import type { Filter, Measure, Overview } from "./api";
import type { Go, State } from "./state";
import type { Palette } from "./theme";

export interface Session {
	overview: Overview;
	state: State;
	go: Go;
	palette: Palette;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
	const session = useContext(SessionContext);
	if (!session) throw new Error("no recording is open");
	return session;
}

export function filterOf({ from, to, pid, tid, cpu, marker }: State): Filter {
	return { from, to, pid, tid, cpu, marker };
}

/** The measure of that name, or else the recording's default. */
export function findMeasure({ measures }: Overview, name?: string): Measure {
	return (
		measures.find((measure) => measure.name === name) ??
		measures.find((measure) => !measure.missing) ?? {
			name: "cpu",
			summary: "CPU time",
			unit: "ns",
			missing: null,
		}
	);
}
