import { printable } from "../format";

/** Without those that tell a terminal's user what to type. */
export const linesOf = (caption: string | null | undefined) =>
	caption
		?.split("\n")
		.filter((line) => line && !/\bdwell why --/.test(line))
		.map(printable) ?? [];

/** The terminal's small chart of blocks, between two bars. */
const CHART = /\|([ ▁-█]+)\|$/;

export function Caption({ text }: { text: string | null | undefined }) {
	return (
		<div class="caption">
			{linesOf(text).map((line, index) => {
				const [words, chart] = line.split(CHART);
				return (
					<p key={index}>
						{words}
						{chart && <code>{chart}</code>}
					</p>
				);
			})}
		</div>
	);
}
