import { formatDuration, formatRange } from "../format";
import { useSession } from "../session";
import { Chip } from "../ui/controls";

const KINDS = [
	{ field: "pid", kind: "process", one: "Process", many: "Processes" },
	{ field: "tid", kind: "thread", one: "Thread", many: "Threads" },
	{ field: "cpu", kind: "cpu", one: "CPU", many: "CPUs" },
] as const;

/** What narrows every view of the lower pane. */
export function FilterChips() {
	const { overview, state } = useSession();
	const { from = 0, to = overview.duration_ns } = state;

	return (
		<>
			{(state.from ?? state.to) !== undefined && (
				<Chip
					kind="Time"
					text={`${formatRange(from, to)} (${formatDuration(Math.max(0, to - from))})`}
					undo={{ from: undefined, to: undefined }}
				/>
			)}
			{KINDS.map(({ field, kind, one, many }) => {
				const ids = state[field];
				if (!ids?.length) return null;
				const track =
					ids.length === 1 && kind !== "cpu"
						? overview.tracks.find((t) => t.kind === kind && t[field] === ids[0])
						: undefined;
				return (
					<Chip
						key={field}
						kind={ids.length > 1 ? many : one}
						text={`${track?.name ?? ""} ${ids.join(", ")}`.trim()}
						undo={{ [field]: undefined }}
					/>
				);
			})}
			{state.marker && (
				<Chip kind="Within" text={state.marker} undo={{ marker: undefined }} />
			)}
		</>
	);
}
