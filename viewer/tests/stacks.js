import assert from "node:assert/strict";
import { renameSync } from "node:fs";

import { build, record } from "./harness.js";
import {
	assertAmount,
	assertRows,
	button,
	details,
	eventually,
	grid,
	open,
	row,
	rowsOf,
	shows,
	tab,
} from "./page.js";
import { bank } from "./recordings.js";

const COSTS = { Function: "function", Self: "self", Total: "total" };
const chosen = (page) => page.locator(".bar.function");
const flame = (page) => page.getByRole("application", { name: "Flame graph" });

/** Checks the frame that the flame graph has selected against a row of the call tree. */
const assertFrame = (page, node) =>
	eventually(async () => {
		assert.equal(await chosen(page).locator("strong").textContent(), node.function);
		const cost = await chosen(page).locator(".cost").textContent();
		const [, total, self] = /total (.*) \(.*self (.*) \(/.exec(cost);
		assertAmount(total, node.total);
		assertAmount(self, node.self);
	});

export default {
	async "the flame graph has the call tree's figures"(page) {
		const recording = await bank();
		const tree = recording.json("report", "tree");
		await open(page, recording, { view: "flame" });

		await flame(page).focus();
		for (const node of tree.slice(0, 3)) {
			await page.keyboard.press("ArrowDown");
			await assertFrame(page, node);
		}
		await page.keyboard.press("Enter");
		const { x, y, width } = await flame(page).boundingBox();
		await eventually(async () => {
			await page.mouse.move(x + width - 30, y + 3.5 * 18);
			assert.equal(
				await page.getByRole("tooltip").locator("h2").textContent(),
				tree[2].function,
			);
		});
	},

	async "every recorded measure has the command line's functions"(page) {
		const recording = await bank();
		await open(page, recording, { view: "functions", height: 60 });
		await grid(page, "functions").waitFor();
		const menu = page.getByLabel("Measure");
		const measures = await menu.locator("option").evaluateAll((all) => all.map((o) => o.value));
		assert.ok(measures.includes("critical") && measures.includes("peak-bytes"));

		for (const measure of measures) {
			const expected = recording.json("report", "functions", "--measure", measure);
			await menu.selectOption(measure);
			if (expected.length) await assertRows(grid(page, "functions"), expected, COSTS);
			else await shows(page.locator("main .notice"), "none");
		}
	},

	async "the call tree opens, closes, inverts and shows percentages"(page) {
		const recording = await bank();
		const atTop = (...options) =>
			recording.json("report", "tree", ...options).filter((n) => !n.depth);
		await open(page, recording, { view: "tree", height: 60 });
		const [top] = atTop();

		await row(page, "tree", "check_balances").waitFor();
		await row(page, "tree", top.function).click();
		await page.keyboard.press("ArrowLeft");
		await row(page, "tree", "check_balances").waitFor({ state: "detached" });
		await page.keyboard.press("ArrowRight");
		await row(page, "tree", "check_balances").waitFor();

		await page.getByLabel("Invert").check();
		const inverted = atTop("--invert");
		await eventually(async () => {
			const [first] = await rowsOf(grid(page, "tree"));
			assert.equal(first.at(-1), inverted[0].function);
			assertAmount(first[0], inverted[0].total);
		});
		await page.getByLabel("Percentages").check();
		const share =
			(100 * inverted[0].total) / inverted.reduce((sum, node) => sum + node.total, 0);
		await eventually(async () =>
			assertAmount((await rowsOf(grid(page, "tree")))[0][0].replace("%", ""), share),
		);
	},

	async "stacks are searched, focused and folded"(page) {
		const recording = await bank();
		const functions = (...options) => recording.json("report", "functions", ...options);
		const names = async () => (await rowsOf(grid(page, "tree"))).map((cells) => cells.at(-1));
		const depth = async () => (await names()).filter((name) => name === "parse_request").length;
		await open(page, recording, { view: "flame", height: 60 });
		await chosen(page).waitFor();

		await page.keyboard.press("/");
		await page.keyboard.type("PARSE_req");
		const { total } = functions().find((one) => one.function === "parse_request");
		await assertFrame(page, { function: "all", total, self: 0 });

		await tab(page, "Call tree").click();
		await eventually(async () => assert.equal(await depth(), 4));
		await page.getByLabel("Fold recursion").check();
		await eventually(async () => assert.equal(await depth(), 1));

		await row(page, "tree", "serve").click();
		await button(details(page), "Focus").click();
		await eventually(async () => assert.equal((await names())[0], "serve"));
		await page.getByLabel("Search functions").fill("");
		await tab(page, "Functions").click();
		await assertRows(grid(page, "functions"), functions("--focus", "serve", "--fold"), COSTS);
	},

	async "callers and callees lead on to each other"(page) {
		const recording = await bank();
		const related = (name, relation) =>
			recording
				.json("report", "callers", "--function", name)
				.filter((r) => r.relation === relation);
		const keys = { Function: "function", Total: "total" };
		await open(page, recording, { view: "callers" });

		await assertFrame(page, related("check_balances", "function")[0]);
		await row(page, "Called by", "audit").click();
		await assertRows(grid(page, "Calls"), related("audit", "callee"), keys);
		await assertRows(grid(page, "Called by"), related("audit", "caller"), keys);
	},

	async "source and disassembly open on the costliest line"(page) {
		const recording = await bank();
		const { self, total } = recording
			.json("report", "functions")
			.find((one) => one.function === "transfer");
		await open(page, recording, { view: "functions" });
		await row(page, "functions", "transfer").click();
		await tab(page, "Source").click();

		await shows(chosen(page), "of CPU time");
		const [, whole, own] = /([\d.]+ \S+) of CPU time.*; ([\d.]+ \S+) in/.exec(
			await chosen(page).innerText(),
		);
		assertAmount(whole, total);
		assertAmount(own, self);
		const selected = (name) => grid(page, name).getByRole("row", { selected: true });
		await shows(selected("Source"), /\d ms \d+ SPIN\(1\);/);
		await shows(selected("Disassembly"), /[0-9a-f]+ [a-z]+ .*bank\.c:\d+/);

		await page.getByLabel("Search functions").fill("balances");
		await shows(selected("Source"), "SPIN(40);");
	},

	async "Python's frames give way to the interpreter's own"(page) {
		const script = "def count():\n for i in range(10**7): pass\ncount()";
		const recording = await record("python.dwell", "--", "/usr/bin/python3", "-c", script);
		const [usual, native] = [[], ["--native"]].map((options) =>
			recording.json("report", "functions", ...options),
		);
		assert.notDeepEqual(usual.slice(0, 5), native.slice(0, 5));
		await open(page, recording, { view: "functions" });

		await assertRows(grid(page, "functions"), usual, COSTS);
		await page.getByLabel("Native").check();
		await assertRows(grid(page, "functions"), native, COSTS);

		const { nodes } = await (
			await page.request.get(`${recording.url}api/flame?width=1000`)
		).json();
		const kindOf = (name) => nodes.find((node) => node.function === name).kind;
		assert.deepEqual(["count", "_start"].map(kindOf), ["script", "user"]);
	},

	async "a binary that has changed is refused"(page) {
		const program = build("spin.c", "changing");
		const recording = await record("changing.dwell", "--", program, "80");
		renameSync(build("spin.c", "changed", "-O1"), program);

		await open(page, recording, { view: "source", function: "heavy" });
		await shows(page.locator("main .warning"), /build id/);
		const rows = await rowsOf(grid(page, "Disassembly"));
		assert.deepEqual(
			rows.filter((cells) => cells[3]),
			[],
		);
	},
};
