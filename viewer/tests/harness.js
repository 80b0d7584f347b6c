// Records real programs, serves the recordings, and opens them in Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const TOP = fileURLToPath(new URL("../..", import.meta.url));
export const DWELL = resolve(process.env.DWELL ?? join(TOP, "build/dwell"));
const C_FLAGS = "-D_GNU_SOURCE -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -pthread";
/** Only a hang reaches this, however loaded the machine. */
export const TIMEOUT_MS = 30_000;

export const scratch = mkdtempSync(join(tmpdir(), "dwell-test-"));
const servers = [];
let browser;

for (const name of ["SUDO_UID", "SUDO_GID", "SUDO_USER", "DEBUGINFOD_URLS"])
	delete process.env[name];
Object.assign(process.env, { G_SLICE: "always-malloc", G_DEBUG: "fatal-criticals" });

function run(program, ...words) {
	const options = { cwd: scratch, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 30 };
	return execFileSync(program, words, options);
}

export const dwell = (...words) => run(DWELL, ...words);

/** Compiles a file of tests/programs, and gives the program's path. */
export function build(source, name, ...flags) {
	run("gcc", ...C_FLAGS.split(" "), ...flags, join(TOP, "tests/programs", source), "-o", name);
	return join(scratch, name);
}

/** A function that does its work when first called. */
export function shared(make) {
	let made;
	return () => (made ??= make());
}

/** Runs `dwell view` on a file, and gives its address with the command line's view of the file. */
export async function serve(file) {
	const server = spawn(DWELL, ["view", "--no-open", file], {
		cwd: scratch,
		stdio: ["ignore", "pipe", "inherit"],
	});
	const exit = once(server, "exit");
	servers.push({ server, exit });
	const [url] = await Promise.race([once(createInterface(server.stdout), "line"), exit]);
	assert.match(String(url), /^http:/);

	const read = (...words) => dwell(...words.map(String), file);
	return {
		url,
		read,
		json: (...words) => JSON.parse(read(...words, "--json")),
		events: (...words) =>
			read("events", ...words)
				.trimEnd()
				.split("\n")
				.map((line) => JSON.parse(line)),
	};
}

export function record(file, ...words) {
	dwell("record", "-o", file, ...words);
	return serve(file);
}

/** The one browser, which close() ends. */
export async function launch(...flags) {
	const executablePath = process.env.PATH.split(delimiter)
		.map((folder) => join(folder, "chromium"))
		.find(existsSync);
	assert.ok(executablePath, "chromium is not on the PATH");
	return (browser ??= await chromium.launch({
		executablePath,
		ignoreDefaultArgs: ["--hide-scrollbars"],
		args: ["--disable-gpu", "--disable-quic", ...flags],
	}));
}

/** Gives `use` a laptop's window, and fails if the page throws or reaches for another host. */
export async function withPage(use) {
	const page = await (await launch()).newPage({ viewport: { width: 1366, height: 768 } });
	const faults = [];

	page.setDefaultTimeout(TIMEOUT_MS);
	page.on("pageerror", (error) => faults.push(error.stack));
	page.on("console", (message) => {
		if (message.text().includes("Content Security Policy")) faults.push(message.text());
	});
	page.on("request", (request) => {
		if (new URL(request.url()).hostname !== "127.0.0.1") faults.push(request.url());
	});
	try {
		await use(page);
		assert.deepEqual(faults, []);
	} finally {
		await page.close();
	}
}

/** Gives the servers' exit statuses, which a sanitizer's report would change. */
export async function close() {
	await browser?.close();
	for (const { server } of servers) server.kill("SIGINT");
	const exits = await Promise.all(servers.map(({ exit }) => exit));
	rmSync(scratch, { recursive: true });
	return exits.map(([status, signal]) => status ?? signal);
}
