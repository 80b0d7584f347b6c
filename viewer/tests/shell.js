import assert from "node:assert/strict";

import {
	assertRows,
	button,
	eventually,
	grid,
	open,
	row,
	shows,
	stateOf,
	tab,
	track,
} from "./page.js";
import { bank, imported, jobs } from "./recordings.js";

const background = (page) =>
	page
		.locator("body")
		.evaluate((body) => body.ownerDocument.defaultView.getComputedStyle(body).backgroundColor);

/** The style sheet's colours as red, green and blue, once they have been through the screen. */
async function coloursAsSeen(page, names) {
	const body = page.locator("body");
	await body.evaluate(({ ownerDocument: document }, names) => {
		for (const [left, name] of names.entries())
			document.body.appendChild(document.createElement("i")).style.cssText =
				`position: fixed; inset: 0 0 0 ${left}px; z-index: 99; background: var(--${name})`;
	}, names);
	const png = await page.screenshot({ clip: { x: 0, y: 0, width: names.length, height: 1 } });

	return body.evaluate(async ({ ownerDocument: document }, png) => {
		const image = document.createElement("img");
		const pen = document.createElement("canvas").getContext("2d");
		image.src = `data:image/png;base64,${png}`;
		await image.decode();
		pen.drawImage(image, 0, 0);
		return Array.from({ length: image.width }, (_, x) => [
			...pen.getImageData(x, 0, 1, 1).data.slice(0, 3),
		]);
	}, png.toString("base64"));
}

export default {
	async "the first screen names the top functions and waits"(page) {
		const recording = await bank();
		await open(page, recording);

		await assertRows(grid(page, "Top functions"), recording.json("report", "functions"), {
			Function: "function",
			Self: "self",
			Total: "total",
		});
		await assertRows(grid(page, "Top waits"), recording.json("report", "waits", "--by-name"), {
			Wait: "name",
			Total: "total_ns",
			Count: "count",
		});
		await shows(page.locator("main"), recording.read("report").split("\n")[0]);
		for (const seen of [track(page, "auditor"), row(page, "Top waits", "ledger_lock")]) {
			const { y, height } = await seen.boundingBox();
			assert.ok(y + height < page.viewportSize().height);
		}
	},

	async "Back, Forward and reload keep what was chosen"(page) {
		await open(page, await bank());
		await tab(page, "Functions").click();
		await page.getByLabel("Measure").selectOption("blocked");
		await track(page, "auditor").getByText("auditor").click();
		await page.getByLabel("Search functions").pressSequentially("audit");
		await eventually(() => assert.equal(stateOf(page).search, "audit"));

		await page.reload();
		await shows(page.locator("header .chip"), "auditor");
		await shows(page.locator(".caption"), "blocked");
		assert.equal(await page.getByLabel("Search functions").inputValue(), "audit");

		await page.goBack();
		await page.goBack();
		await page.locator("header .chip").waitFor({ state: "detached" });
		await page.goBack();
		await shows(page.locator(".caption"), "CPU time");
		await page.goForward();
		await shows(page.locator(".caption"), "blocked");
	},

	async "an address that makes no sense still opens"(page) {
		const state = { view: "constructor", view_from: 9e15, view_to: "x", spot: "none", row: -1 };
		await open(page, await bank(), { ...state, measure: "none", pinned: ",," });
		await shows(grid(page, "Top functions"), "check_balances");
	},

	async "an empty view says which -t would fill it"(page) {
		await open(page, await jobs());
		for (const [name, type] of [
			["Syscalls", "syscall"],
			["Files", "filesystem"],
			["Memory", "heap"],
		]) {
			await tab(page, name).click();
			await shows(page.locator("main .notice"), new RegExp(`-t ${type}`));
		}
		await tab(page, "Flame graph").click();
		await page.getByLabel("Measure").selectOption("faults");
		await shows(page.locator("main .notice"), /-t page_fault/);
	},

	async "the theme follows the system until one is chosen"(page) {
		await open(page, await bank());
		await track(page, "auditor").waitFor();
		const light = await background(page);

		await page.emulateMedia({ colorScheme: "dark" });
		await eventually(async () => assert.notEqual(await background(page), light));
		await button(page, "Light theme").click();
		await eventually(async () => assert.equal(await background(page), light));
	},

	async "colour-blind people can tell the states and what is lit apart"(page) {
		const names = ["user", "kernel", "runnable", "blocked", "unknown", "lit"];
		const devtools = await page.context().newCDPSession(page);

		for (const theme of ["light", "dark"]) {
			await open(page, await bank(), { theme });
			await page.locator(`[data-theme=${theme}]`).waitFor();
			for (const type of ["protanopia", "deuteranopia", "tritanopia"]) {
				await devtools.send("Emulation.setEmulatedVisionDeficiency", { type });
				const seen = await coloursAsSeen(page, names);
				for (const [i, one] of seen.entries())
					for (const [j, other] of seen.slice(0, i).entries()) {
						const distance = Math.hypot(...one.map((part, k) => part - other[k]));
						assert.ok(
							distance > 40,
							`${theme}, ${type}: ${names[i]} is ${distance} from ${names[j]}`,
						);
					}
			}
		}
	},

	async "errors keep names as they are, and ask for no typing"(page) {
		for (const [state, wanted] of [
			[{ view: "flame", on: "x" }, /^'cpu' is not on any one thing$/],
			[{ view: "source", function: "absent" }, /like 'absent'$/],
			[{ view: "source", function: "transfer", module: "x" }, /^'transfer' is not in x/],
		]) {
			await open(page, await bank(), state);
			await shows(page.locator("main .notice"), wanted);
		}
	},

	async "long work shows its progress"(page) {
		let release;
		const held = new Promise((resolve) => (release = resolve));
		await page.route("**/api/flame?*", (route) => held.then(() => route.continue()));
		await open(page, await bank(), { view: "flame" });

		const bar = page.locator("main").getByRole("progressbar");
		await bar.waitFor();
		release();
		await bar.waitFor({ state: "detached" });
		await shows(page.locator(".bar.function"), "100.0%");
	},

	async "a file without times opens on its flame graph"(page) {
		await open(page, await imported("plain.folded", ["main;parse 30", "main;print 10"]));
		await shows(page.locator(".bar.function"), "total 40 (100.0%)");
		assert.equal(await page.getByRole("region", { name: "Timeline" }).count(), 0);
		await tab(page, "Functions").click();
		await shows(row(page, "functions", "parse"), "30 75.0%");
	},
};
