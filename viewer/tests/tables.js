import assert from "node:assert/strict";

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
	stateOf,
	tab,
} from "./page.js";
import { bank } from "./recordings.js";

/** The tab and button that lead to each view, and the keys of some of its columns. */
const VIEWS = {
	waits: ["Waits", "Waits", { Wait: "name", Total: "total_ns", Count: "count" }],
	threads: ["Threads", "Threads", { Thread: "name", Runnable: "runnable_ns", Runs: "runs" }],
	processes: ["Threads", "Processes", { PID: "pid", Process: "label", CPU: "cpu_ns" }],
	cpus: ["Threads", "CPUs", { CPU: "cpu", Busy: "busy_ns" }],
	syscalls: ["Syscalls", null, { Syscall: "name", Total: "total_ns", Count: "count" }],
	files: ["Files", "Files", { Path: "path", Written: "write_bytes", Time: "total_ns" }],
	"files-tree": ["Files", "Tree", { Calls: "calls", Time: "total_ns" }],
	io: ["I/O", "Devices", { Device: "device", Requests: "requests" }],
	"io-threads": ["I/O", "Threads", { Busy: "busy_ns", Written: "write_bytes" }],
	heap: ["Memory", "Heap", { "At peak": "peak_bytes", Calls: "allocations" }],
	"heap-timeline": ["Memory", "Heap over time", { "Most live": "live_bytes" }],
	faults: ["Memory", "Faults", { Function: "function", Faults: "count" }],
	"faults-mappings": ["Memory", "Faults by mapping", { Mapping: "mapping", Faults: "count" }],
	kmalloc: ["Memory", "Kernel memory", { Allocated: "bytes", Calls: "allocations" }],
	markers: ["Markers", null, { Marker: "name", Count: "count" }],
};

const total = async (page) =>
	/total (.*?) \(/.exec(await page.locator(".bar.function .cost").textContent())[1];

export default {
	async "every report has the command line's figures"(page) {
		const recording = await bank();
		await open(page, recording, { height: 60 });

		for (const [view, [title, part, keys]] of Object.entries(VIEWS)) {
			const expected = recording.json("report", view);
			await tab(page, title).click();
			if (part) await button(page.locator("main .segments"), part).click();
			// Not every temporary folder is on a block device.
			if (view.startsWith("io") && !expected.length)
				await shows(page.locator("main"), "none");
			else await assertRows(grid(page, view), expected, keys);
		}
	},

	async "an event loop's stall leads to its reason"(page) {
		const recording = await record(
			"loop.dwell",
			"--",
			build("schedules.c", "schedules"),
			"tcp",
		);
		await open(page, recording, { view: "stalls" });
		const keys = { Duration: "duration_ns", Running: "running_ns" };
		await assertRows(grid(page, "stalls"), recording.json("report", "stalls"), keys);

		await row(page, "stalls", ".*handle_request").click();
		await button(details(page), "Why").click();
		await shows(grid(page, "why"), "ran handle_request()");
	},

	async "why reads as the command prints it"(page) {
		const recording = await bank();
		const [heading, , , , ...lines] = recording
			.read("why")

			.split("\n");
		await open(page, recording, { view: "why" });

		await shows(page.locator(".caption"), heading);
		for (const line of lines.slice(0, 3))
			await shows(grid(page, "why"), line.trim().replace(/ +/g, " "));
		await page.getByLabel("In time order").check();
		await shows(grid(page, "why").getByRole("columnheader"), "From");
	},

	async "a table is sorted and searched"(page) {
		const recording = await bank();
		const syscalls = recording.json("report", "syscalls");
		const byCount = [...syscalls].sort((a, b) => b.count - a.count);
		await open(page, recording, { view: "syscalls" });

		await button(grid(page, "syscalls"), "Count").click();
		await assertRows(grid(page, "syscalls"), byCount, { Count: "count" });
		await grid(page, "syscalls").getByRole("button", { name: "Count" }).click();
		await assertRows(grid(page, "syscalls"), byCount.reverse(), { Count: "count" });

		await page.getByLabel("Search rows").fill("FDATA");
		const found = syscalls.filter(({ name }) => name === "fdatasync");
		await assertRows(grid(page, "syscalls"), found, { Syscall: "name", Total: "total_ns" });
	},

	async "a row leads to its stacks, which weigh what it says"(page) {
		const recording = await bank();
		for (const [view, key, name] of [
			["waits", "name", "ledger_lock"],
			["syscalls", "name", "fdatasync"],
			["files", "path", ".*/journal$"],
		]) {
			const { total_ns } = recording
				.json("report", view)
				.find((r) => new RegExp(name).test(r[key]));
			await open(page, recording, { view });
			await row(page, view, name).click();
			await button(details(page), "Stacks").click();
			await eventually(async () => assertAmount(await total(page), total_ns));
		}
	},

	async "a slow case leads to its place on the timeline"(page) {
		const recording = await bank();
		const [slowest] = recording.json("report", "markers", "--slowest", 1);
		await open(page, recording, { view: "markers" });
		await row(page, "markers", "audit").click();
		await button(details(page), "Slowest").click();
		await shows(grid(page, "markers").getByRole("columnheader"), "Duration");

		await row(page, "markers", "audit").dblclick();
		const title = page.getByRole("complementary", { name: "On the timeline" }).locator("h2");
		await shows(title, "audit");
		assertAmount((await title.textContent()).split(", ")[1], slowest.duration_ns);
		const { view_from, view_to } = stateOf(page);
		assert.ok(view_from < slowest.from_ns && view_to > slowest.to_ns);
		assert.ok(view_to - view_from < 2 * slowest.duration_ns);
	},

	async "the event list pages, and shows each event's stack"(page) {
		const recording = await bank();
		const events = recording.events().filter(({ type }) => type === "syscall");
		await open(page, recording, { view: "events" });
		await page.getByLabel("Type of event").selectOption("syscall");
		await eventually(async () =>
			assertAmount((await rowsOf(grid(page, "events")))[0][0], events[0].time_ns),
		);

		const late = events[400];
		await eventually(async () => {
			await grid(page, "events").evaluate((list) => list.scrollTo(0, 400 * 22));
			assertAmount((await rowsOf(grid(page, "events")))[0][0], late.time_ns);
		});
		await grid(page, "events").locator("[aria-rowindex='402']").click();
		const frames = details(page).getByRole("listitem").locator("span:first-child");
		await eventually(async () =>
			assert.deepEqual(
				await frames.allTextContents(),
				late.stack.map((frame) => frame.function),
			),
		);
	},
};
