/* A function's lines beside its instructions. Choosing either shows its part of the other. */
import { useMemo, useState } from "preact/hooks";

import type { Annotation, Cost, Instruction, SourceLine, Unit } from "../api";
import { asSentence, baseName, capitalised, formatCell, formatShare, printable } from "../format";
import { useQuery } from "../query";
import { filterOf, findMeasure, useSession } from "../session";
import { Share } from "../tables/columns";
import { Awaited } from "../ui/Awaited";
import { Grid, type GridColumn } from "../ui/Grid";
import { useKeys } from "../ui/keys";
import { FunctionBar } from "./FunctionBar";
import type { FunctionProps } from "./WithFunction";

type Place = Pick<Instruction, "function" | "file" | "line">;
/** A line, or the heading of a passage. */
type SourceRow = SourceLine & { isHeading?: boolean };

const placeText = ({ file, line }: Place) =>
	file ? `${printable(baseName(file))}:${line ?? ""}` : "";

const isAt = (one: Place, other: Place | undefined) =>
	!!one.line &&
	one.line === other?.line &&
	one.file === other.file &&
	one.function === other.function;

function withHeadings(lines: SourceLine[]): SourceRow[] {
	return lines.flatMap((line, index) => {
		const before = lines[index - 1];
		if (before?.function === line.function && before.file === line.file) return line;
		const text = `${baseName(line.file ?? "no file")}: ${line.function}${line.inlined ? ", inlined" : ""}`;
		return [{ ...line, line: null, self: 0, total: 0, text, isHeading: true }, line];
	});
}

const code = (text: string) => <code>{text.split("\t").map(printable).join("\t")}</code>;

/** The positions of the rows that pass, costliest first. */
function byCost<R extends Cost>(rows: R[], passes: (row: R) => boolean): number[] {
	const totalAt = (position: number) => rows[position]?.total ?? 0;
	return rows
		.flatMap((row, position) => (passes(row) ? position : []))
		.sort((a, b) => totalAt(b) - totalAt(a));
}

/** The costliest row but for `position` and those that cost more; after the last, the first. */
function nextCostliest(rows: Cost[], position?: number): number | undefined {
	const ranked = byCost(rows, ({ total }) => total > 0);
	return ranked[ranked.indexOf(position ?? -1) + 1] ?? ranked[0];
}

function costColumns(whole: number, unit: Unit, asShares: boolean): GridColumn<Cost>[] {
	return (["total", "self"] as const).map((key) => ({
		title: capitalised(key),
		width: "10ch",
		isNumeric: true,
		cell: ({ [key]: part }) =>
			part > 0 && (
				<Share
					part={part}
					whole={whole}
					text={asShares ? formatShare(part, whole) : formatCell(unit, part)}
				/>
			),
	}));
}

const SOURCE: GridColumn<SourceRow>[] = [
	{
		title: "Line",
		width: "7ch",
		isNumeric: true,
		cell: ({ line }) => <span class="faint">{line}</span>,
	},
	{
		title: "Source",
		width: "minmax(20ch, 1fr)",
		cell: ({ text, file, isHeading }) => (
			<span title={printable((isHeading ? file : text?.trim()) ?? "")}>
				{code(text ?? "")}
			</span>
		),
	},
];

const DISASSEMBLY: GridColumn<Instruction>[] = [
	{
		title: "Offset",
		width: "9ch",
		isNumeric: true,
		cell: ({ offset, symbol }) => (
			<code class="faint" title={printable(symbol)}>
				{offset.toString(16)}
			</code>
		),
	},
	{
		title: "Instruction",
		width: "minmax(20ch, 1fr)",
		cell: ({ text }) => <span title={printable(text ?? "")}>{code(text ?? "")}</span>,
	},
	{
		title: "Line",
		width: "16ch",
		cell: (row) => (
			<span class="faint" title={`${placeText(row)} ${printable(row.function ?? "")}`}>
				{placeText(row)}
			</span>
		),
	},
];

function Listings({ annotation, unit }: { annotation: Annotation; unit: Unit }) {
	const lines = useMemo(() => withHeadings(annotation.lines ?? []), [annotation]);
	const instructions = annotation.instructions ?? [];
	const costs = costColumns(annotation.total, unit, useSession().state.percent ?? false);
	const atLine = (line: number | undefined) => ({
		line,
		instruction: byCost(
			instructions,
			(one) => !lines.length || isAt(one, lines[line ?? -1]),
		)[0],
	});
	const atInstruction = (instruction: number | undefined) => ({
		line: byCost(lines, (one) => isAt(one, instructions[instruction ?? -1]))[0],
		instruction,
	});
	const [chosen, choose] = useState(() => atLine(nextCostliest(lines)));
	const toNextLine = () => choose(atLine(nextCostliest(lines, chosen.line)));
	const toNextInstruction = () =>
		choose(atInstruction(nextCostliest(instructions, chosen.instruction)));

	useKeys({ n: lines.length ? toNextLine : toNextInstruction });

	return (
		<div class="halves">
			{lines.length > 0 && (
				<Grid<SourceRow>
					label="Source"
					columns={[...costs, ...SOURCE]}
					count={lines.length}
					rowAt={(position) => lines[position]}
					selected={chosen.line}
					onSelect={(position) => choose(atLine(position))}
					rowClass={(row) => (row.isHeading ? "passage" : "")}
				/>
			)}
			{instructions.length > 0 && (
				<Grid<Instruction>
					label="Disassembly"
					columns={[...costs, ...DISASSEMBLY]}
					count={instructions.length}
					rowAt={(position) => instructions[position]}
					selected={chosen.instruction}
					onSelect={(position) => choose(atInstruction(position))}
					keys={{ n: toNextInstruction }}
					rowClass={(row) => (isAt(row, lines[chosen.line ?? -1]) ? "related" : "")}
				/>
			)}
		</div>
	);
}

export function Source({ name, module }: FunctionProps) {
	const { overview, state } = useSession();
	const result = useQuery("annotate", {
		...filterOf(state),
		...{ measure: findMeasure(overview, state.measure).name, on: state.on },
		...{ function: name, module, intel: state.intel, native: state.native },
	});

	return (
		<Awaited result={result}>
			{({ answer, asked }) => (
				<>
					<FunctionBar name={answer.function} module={answer.module}>
						<span class="cut">
							{printable(answer.summary.slice(answer.summary.lastIndexOf(": ") + 1))}
						</span>
					</FunctionBar>
					{answer.notes.map((note) => (
						<p key={note} class="warning">
							{asSentence(note)}
						</p>
					))}
					<Listings
						key={JSON.stringify(asked)}
						annotation={answer}
						unit={findMeasure(overview, asked.measure).unit}
					/>
				</>
			)}
		</Awaited>
	);
}
