// Works the page as a user does, and reads it back in the command line's terms.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

import { TIMEOUT_MS } from "./harness.js";

/** Tries a check until it passes, as the page answers in its own time. */
export async function eventually(check) {
	for (const deadline = Date.now() + TIMEOUT_MS; ; await setTimeout(25)) {
		try {
			return await check();
		} catch (error) {
			if (Date.now() > deadline) throw error;
		}
	}
}

export const shows = (locator, wanted) =>
	eventually(async () => {
		const text = (await locator.allInnerTexts()).join("\n").replace(/\s+/g, " ");
		if (wanted instanceof RegExp) assert.match(text, wanted);
		else assert.ok(text.includes(wanted), `'${wanted}' is not in '${text}'`);
	});

export const open = (page, { url }, state = {}) =>
	page.goto(`${url}#${new URLSearchParams(state)}`);

export const stateOf = (page) =>
	Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const tab = (page, name) => page.getByRole("tab", { name, exact: true });
export const grid = (page, name) => page.getByRole("grid", { name, exact: true });
export const details = (page) => page.getByRole("complementary", { name: "Details" });
export const track = (page, name) => page.getByRole("treeitem", { name, exact: true });
export const trackNames = (page) => page.locator(".track .name").allTextContents();

/** The first row with a cell that begins with this text. */
export function row(page, gridName, text) {
	const cell = page.getByRole("gridcell").filter({ hasText: new RegExp(`^${text}`) });
	return grid(page, gridName).getByRole("row").filter({ has: cell }).first();
}

/** The cells of the rows on screen, without the details that follow a name. */
export const rowsOf = (locator) =>
	locator.locator("[role=rowgroup] > [role=row]").evaluateAll((rows) =>
		rows.map((line) =>
			[...line.children].map((cell) => {
				const detail = cell.querySelector(".detail")?.textContent ?? "";
				return cell.textContent.slice(0, cell.textContent.length - detail.length);
			}),
		),
	);

const UNITS = { ns: 1, us: 1e3, ms: 1e6, s: 1e9, B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

/** Checks that text such as "1.25 ms" or "1,024" is this amount, to the digits that it has. */
export function assertAmount(text, amount) {
	const [digits, unit] = text.replaceAll(",", "").split(" ");
	const step = (UNITS[unit] ?? 1) / 10 ** (digits.split(".")[1]?.length ?? 0);
	const error = Math.abs(Number(digits) * (UNITS[unit] ?? 1) - amount);
	assert.ok(error <= step * 0.5001, `the page says ${text}, the command line ${amount}`);
}

/**
 * Checks a grid against rows of `--json`, as far as it is on screen. `keys` gives the key for each
 * title that is to be compared.
 */
export const assertRows = (locator, expected, keys) =>
	eventually(async () => {
		const titles = await locator.getByRole("columnheader").allTextContents();
		const rows = await rowsOf(locator);
		assert.ok(expected.length > 0, "the command line has no rows");
		assert.ok(rows.length >= Math.min(expected.length, 5) && rows.length <= expected.length);
		for (const [index, cells] of rows.entries()) {
			for (const [title, key] of Object.entries(keys)) {
				const [text, value] = [cells[titles.indexOf(title)], expected[index][key]];
				if (typeof value === "number") assertAmount(text, value);
				else assert.equal(text, value);
			}
		}
	});

/** Where a time is on a track, while the screen shows from `from` to `to`. */
export async function placeOf(page, label, ns, from, to) {
	const name = await label.boundingBox();
	const surface = await page.locator(".surface").boundingBox();
	return [surface.x + ((ns - from) / (to - from)) * surface.width, name.y + name.height / 2];
}

/** Which of the style sheet's colours the timeline has at a place. */
export const colourAt = (page, [x, y], names) =>
	page
		.locator(".surface canvas")
		.first()
		.evaluate(
			(canvas, { x, y, names }) => {
				const pen = canvas.getContext("2d");
				const { left, top } = canvas.getBoundingClientRect();
				const pixel = pen.getImageData(x - left, y - top, 1, 1).data.slice(0, 3);
				const hex = [...pixel].map((part) => part.toString(16).padStart(2, "0")).join("");
				const style = canvas.ownerDocument.defaultView.getComputedStyle(canvas);
				return names.find((name) => {
					pen.fillStyle = style.getPropertyValue(`--${name}`);
					return pen.fillStyle === `#${hex}`;
				});
			},
			{ x, y, names },
		);
