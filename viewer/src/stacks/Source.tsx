/* A function's lines beside its instructions. Choosing either shows its part of the other. */
import { useState } from "preact/hooks";

import type { Annotation, Cost, Instruction, SourceLine, Unit } from "../api";
import { baseName, capitalised, formatCell, formatShare, printable } from "../format";
import { useQuery } from "../query";
import { filterOf, findMeasure, useSession } from "../session";
import { Share } from "../tables/columns";
import { Awaited } from "../ui/Awaited";
import { Notice } from "../ui/controls";
import { Grid, type GridColumn } from "../ui/Grid";
import { FunctionBar } from "./FunctionBar";
import type { FunctionProps } from "./WithFunction";

interface Place {
	file: string;
	line: number;
}

const placeText = ({ file, line }: Place) => (file ? `${printable(baseName(file))}:${line}` : "");

const isAt = (one: Place, other: Place | undefined) =>
	one.line > 0 && one.line === other?.line && one.file === other.file;

const code = (text: string) => <code>{text.split("\t").map(printable).join("\t")}</code>;

/** The position of the costliest row that passes. */
function hottest<R extends Cost>(rows: R[], passes: (row: R) => boolean = () => true) {
	let best: number | undefined;
	rows.forEach((row, position) => {
		if (passes(row) && row.total > (rows[best ?? -1]?.total ?? -1)) best = position;
	});
	return best;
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

function placeColumn(rows: Place[]): GridColumn<Place> {
	const length = rows.reduce((longest, row) => Math.max(longest, placeText(row).length), 4);
	return {
		title: "Line",
		width: `${Math.min(length, 24) + 1}ch`,
		cell: (row) => (
			<span class="faint" title={printable(row.file)}>
				{placeText(row)}
			</span>
		),
	};
}

const TEXT: GridColumn<SourceLine> = {
	title: "Source",
	width: "minmax(20ch, 1fr)",
	cell: (line) => code(line.text ?? ""),
};

const DISASSEMBLY: GridColumn<Instruction>[] = [
	{
		title: "Address",
		width: "10ch",
		cell: ({ address }) => <code class="faint">{address}</code>,
	},
	{
		title: "Instruction",
		width: "minmax(20ch, 1fr)",
		cell: ({ text, bytes }) => <span title={`${text}\n${bytes}`}>{code(text)}</span>,
	},
];

function Listings({ annotation, unit }: { annotation: Annotation; unit: Unit }) {
	const { lines, instructions, source_missing, code_missing } = annotation;
	const costs = costColumns(annotation.total, unit, useSession().state.percent ?? false);
	const atLine = (line: number | undefined) => ({
		line,
		instruction: hottest(instructions, (one) => !lines.length || isAt(one, lines[line ?? -1])),
	});
	const atInstruction = (instruction: number) => ({
		line: hottest(lines, (one) => isAt(one, instructions[instruction])),
		instruction,
	});
	const [chosen, choose] = useState(() => atLine(hottest(lines)));

	return (
		<div class="halves">
			<section class="card">
				{source_missing && <Notice>{capitalised(source_missing)}</Notice>}
				{lines.length > 0 && (
					<Grid<SourceLine>
						label="Source"
						columns={[...costs, placeColumn(lines), TEXT]}
						count={lines.length}
						rowAt={(position) => lines[position]}
						selected={chosen.line}
						onSelect={(position) => choose(atLine(position))}
					/>
				)}
			</section>
			<section class="card">
				{code_missing && <Notice>{capitalised(code_missing)}</Notice>}
				{instructions.length > 0 && (
					<Grid<Instruction>
						label="Disassembly"
						columns={[...costs, ...DISASSEMBLY, placeColumn(instructions)]}
						count={instructions.length}
						rowAt={(position) => instructions[position]}
						selected={chosen.instruction}
						onSelect={(position) => choose(atInstruction(position))}
						rowClass={(row) => (isAt(row, lines[chosen.line ?? -1]) ? "related" : "")}
					/>
				)}
			</section>
		</div>
	);
}

export function Source({ name, module }: FunctionProps) {
	const { overview, state } = useSession();
	const result = useQuery("annotate", {
		...filterOf(state),
		...{ measure: findMeasure(overview, state.measure).name, on: state.on },
		...{ function: name, module },
	});

	return (
		<Awaited result={result}>
			{({ answer, asked }) => (
				<>
					<FunctionBar
						name={answer.function}
						module={answer.module}
						cost={answer}
						whole={answer.whole}
						measure={asked.measure}
					/>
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
