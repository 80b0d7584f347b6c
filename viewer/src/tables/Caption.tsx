import { printable } from "../format";

/** Without the lines that tell a terminal's user what to type. */
export function Caption({ text }: { text: string | null | undefined }) {
	const lines = text?.split("\n").filter((line) => line && !/\bdwell why --/.test(line)) ?? [];
	return (
		<div class="caption">
			{lines.map((line, index) => (
				<p key={index}>{printable(line)}</p>
			))}
		</div>
	);
}
