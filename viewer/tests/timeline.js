import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { build, record } from "./harness.js";
import {
	assertAmount,
	assertRows,
	button,
	colourAt,
	eventually,
	grid,
	open,
	placeOf,
	row,
	shows,
	stateOf,
	tab,
	track,
	trackNames,
} from "./page.js";
import { bank, jobs } from "./recordings.js";

const STATES = ["user", "kernel", "runnable", "blocked"];
const card = (page) => page.getByRole("complementary", { name: "On the timeline" });
const thread = (page, tid) => page.locator(".track.thread").filter({ hasText: String(tid) });

/** Opens the bank around the longest wait for its lock, which an audit ended. */
async function openAtWait(page, state = {}) {
	const recording = await bank();
	const wait = recording
		.json("report", "waits", "--slowest", 1000)
		.find(({ name, waker }) => name === "ledger_lock" && waker.startsWith("auditor"));
	const view = { view_from: wait.from_ns - 1e6, view_to: wait.to_ns + 1e6 };

	await open(page, recording, { ...view, height: 480, ...state });
	const middle = (wait.from_ns + wait.to_ns) / 2;
	const place = await placeOf(page, thread(page, wait.tid), middle, view.view_from, view.view_to);
	return { recording, wait, view, place };
}

export default {
	async "every kind of track is listed"(page) {
		const recording = await bank();
		// Not every temporary folder is on a block device.
		const devices = recording.json("report", "io").length ? ["io"] : [];
		await open(page, recording, { height: 600 });
		for (const kind of [
			"total",
			"cpu",
			"process",
			"thread",
			"markers",
			"counter",
			"heap",
			...devices,
		])
			await page.locator(`.track.${kind}`).first().waitFor();
		assert.equal(await track(page, "teller").count(), 4);
		await shows(page.locator(".track.counter"), /pending peak \d/);
	},

	async "a wait shows its object, stack and waker"(page) {
		const { wait, place } = await openAtWait(page);
		await eventually(async () => assert.equal(await colourAt(page, place, STATES), "blocked"));

		await page.mouse.move(...place);
		const tooltip = page.getByRole("tooltip");
		await shows(
			tooltip,
			/mutex ledger_lock Woken by auditor.* transfer bank\.c.* audit bank\.c/,
		);
		assertAmount((await tooltip.locator("h2").textContent()).split(", ")[1], wait.duration_ns);

		await page.mouse.click(...place);
		await button(card(page), "Go to waker").click();
		await shows(card(page), "auditor: running");
	},

	async "the critical path is lit, and the rest fades"(page) {
		const { place } = await openAtWait(page);
		await eventually(async () => assert.equal(await colourAt(page, place, STATES), "blocked"));
		await page.getByRole("checkbox", { name: "Critical path" }).check();
		await eventually(async () => assert.equal(await colourAt(page, place, STATES), undefined));

		await page.getByLabel("Tracks to show").selectOption("path");
		await page.locator(".track.counter").waitFor({ state: "detached" });
		assert.ok((await trackNames(page)).includes("auditor"));
	},

	async "a selected range and threads filter what is below"(page) {
		const recording = await bank();
		const duration = recording.json("info").duration_ns;
		await open(page, recording, { view: "threads", height: 380 });
		const at = (share) => placeOf(page, track(page, "auditor"), share, 0, 1);

		await page.mouse.move(...(await at(0.25)));
		await page.mouse.down();
		await page.mouse.move(...(await at(0.75)), { steps: 3 });
		await page.mouse.up();
		await shows(page.locator("header .chip"), "Time");
		const { from, to } = stateOf(page);
		assert.ok(Math.abs(from / duration - 0.25) < 0.01 && Math.abs(to / duration - 0.75) < 0.01);

		const range = ["--from", `${from}ns`, "--to", `${to}ns`];
		const keys = { TID: "tid", Running: "running_ns", Blocked: "blocked_ns" };
		await assertRows(
			grid(page, "threads"),
			recording.json("report", "threads", ...range),
			keys,
		);

		await track(page, "auditor").getByText("auditor").click();
		await track(page, "teller")
			.first()
			.getByText("teller")
			.click({ modifiers: ["Control"] });
		const chosen = recording.json("report", "threads", ...range, "--tid", stateOf(page).tid);
		assert.deepEqual(chosen.map(({ name }) => name).sort(), ["auditor", "teller"]);
		await assertRows(grid(page, "threads"), chosen, keys);
	},

	async "zooming keeps the time under the pointer, and keys pan"(page) {
		const recording = await bank();
		const duration = recording.json("info").duration_ns;
		const viewOf = () => [stateOf(page).view_from, stateOf(page).view_to].map(Number);
		await open(page, recording);

		await page.mouse.move(...(await placeOf(page, page.locator(".track.total"), 0.75, 0, 1)));
		await page.keyboard.down("Control");
		await page.mouse.wheel(0, -100);
		await page.keyboard.up("Control");
		await eventually(() => assert.ok(viewOf()[0] > 0));
		const [from, to] = viewOf();
		assert.ok(Math.abs((from + 0.75 * (to - from)) / duration - 0.75) < 0.01);

		await page.keyboard.press("a");
		await eventually(() => assert.ok(viewOf()[0] < from));
		assert.equal(viewOf()[1] - viewOf()[0], to - from);
		await page.keyboard.press("0");
		await eventually(() => assert.equal(stateOf(page).view_to, undefined));
	},

	async "tracks are searched, pinned and hidden"(page) {
		await open(page, await jobs(), { order: "start" });
		await track(page, "sh").first().hover();
		await button(track(page, "sh").first(), "Pin").click();
		await page.getByRole("tree").evaluate((list) => list.scrollTo(0, list.scrollHeight));
		await page.locator(".track.total").waitFor({ state: "detached" });
		const [pinned, list] = await Promise.all(
			[page.locator(".track.pinned"), page.getByRole("tree")].map((one) => one.boundingBox()),
		);
		assert.equal(pinned.y, list.y);

		await page.getByLabel("Search tracks").fill("SEQ");
		await eventually(async () => assert.deepEqual(await trackNames(page), ["sh", "seq"]));
		await track(page, "seq").hover();
		await button(track(page, "seq"), "Hide").click();
		await eventually(async () => assert.deepEqual(await trackNames(page), ["sh"]));
		await page.getByRole("button", { name: "Hidden" }).click();
		await track(page, "seq").waitFor();
	},

	async "the keyboard walks along a track, and to a waker"(page) {
		await open(page, await bank(), { view: "waits", slowest: 1, on: "ledger_lock" });
		await row(page, "waits", "ledger_lock").click();
		await page.keyboard.press("Enter");
		await shows(card(page), /teller: blocked.*ledger_lock/);

		await page.getByRole("tree").focus();
		await page.keyboard.press("ArrowRight");
		await shows(card(page), /teller: runn/);
		await page.keyboard.press("ArrowLeft");
		await shows(card(page), /teller: blocked/);
		await page.keyboard.press("g");
		await shows(card(page), /: running/);
		await page.keyboard.press("Escape");
		await card(page).waitFor({ state: "detached" });
		await page.keyboard.press("]");
		await shows(tab(page, "Threads").and(page.locator("[aria-selected=true]")), "Threads");
	},

	async "of many processes, only those alive on screen are listed"(page) {
		const recording = await jobs();
		await open(page, recording, { tracks: "seq" });
		await track(page, "seq").waitFor();

		await open(page, recording, {
			tracks: "seq",
			view_from: recording.json("info").duration_ns - 1e6,
		});
		await track(page, "seq").waitFor({ state: "detached" });
		await page.getByLabel("Tracks to show").selectOption("all");
		await track(page, "seq").waitFor();
	},

	async "nested spans are told apart by their level"(page) {
		const recording = await record(
			"nested.dwell",
			"--",
			build("markers.c", "markers"),
			"requests",
		);
		const query = recording
			.json("report", "markers", "--slowest", 100)
			.find(({ name }) => name === "query");
		await open(page, recording, { view_from: query.from_ns, view_to: query.to_ns });
		const [x, y] = await placeOf(page, page.locator(".track.markers"), 0.5, 0, 1);

		await page.mouse.move(x, y + 8);
		await shows(page.getByRole("tooltip"), "Markers: query");
		await page.mouse.click(x, y - 8);
		await shows(card(page), "Markers: request");
	},

	async "lost events are warned of, and have a track"(page) {
		const cpu = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1];
		const flood = ["taskset", "-c", cpu, build("markers.c", "markers"), "flood"];
		const recording = await record("lost.dwell", "--", ...flood);
		const { lost, duration_ns } = recording.json("info");
		const { since_ns, time_ns } = recording
			.events()
			.find((event) => event.lost_type === "marker");
		await open(page, recording);

		await shows(page.getByRole("alert"), lost.marker.toLocaleString("en-US"));
		const middle = (since_ns + time_ns) / 2;
		const place = await placeOf(page, page.locator(".track.losses"), middle, 0, duration_ns);
		await eventually(async () => assert.equal(await colourAt(page, place, ["loss"]), "loss"));
		await page.mouse.move(...place);
		await shows(page.getByRole("tooltip"), "lost events");
	},

	async "a function is lit where it ran"(page) {
		const recording = await bank();
		const duration = recording.json("info").duration_ns;
		const samples = recording
			.events("--comm", "auditor")
			.filter(({ type }) => type === "sample");
		const { time_ns } = samples.find(({ stack }) => stack[0]?.function === "check_balances");
		await open(page, recording, { view: "functions", height: 380 });
		await row(page, "functions", "check_balances").click();
		await button(page, "Timeline").click();

		const underline = async (ns) => {
			const [x, y] = await placeOf(page, track(page, "auditor"), ns, 0, duration);
			return colourAt(page, [x, y + 8], ["lit"]);
		};
		await eventually(async () => assert.equal(await underline(time_ns), "lit"));
		assert.equal(await underline(time_ns / 2), undefined);
	},
};
