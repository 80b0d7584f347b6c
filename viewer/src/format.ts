/* Numbers and names as the command line writes them. */
import type { Cell, CellType } from "./api";

/** Three significant digits, in the first unit that keeps it below 1000. */
function scaled(amount: number, step: number, units: string[]): string {
	let unit = 0;
	for (; amount >= 999.5 && unit < units.length - 1; unit++) amount /= step;
	const decimals = unit ? Number(amount < 99.95) + Number(amount < 9.995) : 0;
	return `${amount.toFixed(decimals)} ${units[unit] ?? ""}`;
}

export const formatDuration = (ns: number) => scaled(ns, 1000, ["ns", "us", "ms", "s"]);

export const formatCount = (count: number) => count.toLocaleString("en-US");

/** A time in the recording, with the digits that tell it from one `stepNs` later. */
export function formatTime(ns: number, stepNs = 1000): string {
	const decimals = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(stepNs) + 1e-9)));
	return `${(ns / 1e9).toFixed(decimals)} s`;
}

export function formatRange(from: number, to: number): string {
	const stepNs = Math.max(1, (to - from) / 100);
	return `${formatTime(from, stepNs)} – ${formatTime(to, stepNs)}`;
}

/** Rounding never turns "nearly all" into all, nor "some" into none. */
export function formatShare(part: number, whole: number): string {
	const percent = whole ? (100 * part) / whole : 0;
	if (percent > 0 && percent < 0.05) return "<0.1%";
	return `${(part < whole ? Math.min(percent, 99.9) : percent).toFixed(1)}%`;
}

/** Without the characters that would hide or reorder text. */
export const printable = (name: string) => name.replace(/[\p{Cc}\p{Cf}]/gu, "?");

/** A nested table has no text of its own. */
export function formatCell(type: CellType, cell: Cell | undefined, whole = 0): string {
	if (typeof cell === "string") return printable(cell);
	if (typeof cell === "boolean") return cell ? "yes" : "no";
	if (typeof cell !== "number") return type === "text" || cell ? "" : "–";
	if (type === "share") return formatShare(cell, whole);
	if (type === "time") return formatTime(cell);
	if (type === "id" || cell === 0) return String(cell);
	if (type === "ns") return formatDuration(cell);
	if (type === "bytes") return scaled(cell, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
	return formatCount(cell);
}

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const capitalised = (words: string) => words.charAt(0).toUpperCase() + words.slice(1);

/** A closing piece of advice that only a terminal's user can follow. */
const TERMINAL_ADVICE = /(;|, and) (see |leave out )?(--[a-z]|'dwell report)[^;]*$/;

/** One of dwell's errors or notes, for the page. */
export const asSentence = (message: string) =>
	capitalised(printable(message.replace(TERMINAL_ADVICE, "").replaceAll("\n", " ")));
