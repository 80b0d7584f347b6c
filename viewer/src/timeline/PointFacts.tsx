import type { Point } from "../api";
import {
	capitalised,
	formatCell,
	formatDuration,
	formatRange,
	formatTime,
	printable,
} from "../format";
import { useSession } from "../session";
import { Facts } from "../ui/Facts";
import { Stack } from "../ui/Stack";

interface Props {
	name: string;
	point: Point;
	/** Cuts the stacks short. */
	isBrief?: boolean;
}

export function PointFacts({ name, point, isBrief }: Props) {
	const { title, from_ns, to_ns, wait, waker, stack, facts } = point;
	const tid = useSession().overview.tracks.find(({ id }) => id === waker?.track)?.tid ?? "";
	const lasts = to_ns > from_ns;

	return (
		<>
			<h2>
				{printable(name)}: {printable(title ?? "")}
				{lasts && `, ${formatDuration(to_ns - from_ns)}`}
			</h2>
			<Facts
				facts={[
					...(wait ? [["On", printable(`${wait.kind} ${wait.name}`)] as const] : []),
					...(waker ? [["Woken by", `${printable(waker.name)} ${tid}`] as const] : []),
					...facts.map(
						(fact) =>
							[capitalised(fact.name), formatCell(fact.type, fact.value)] as const,
					),
					["Time", lasts ? formatRange(from_ns, to_ns) : formatTime(from_ns)],
				]}
			/>
			{!!stack?.length && <Stack frames={stack} limit={isBrief ? 8 : undefined} />}
			{!!waker?.stack.length && (
				<>
					<h3>Where {printable(waker.name)} woke it</h3>
					<Stack frames={waker.stack} limit={isBrief ? 5 : undefined} />
				</>
			)}
		</>
	);
}
