// Runs the browser tests, as root: DWELL=build/dwell node viewer/tests/all.js [PART OF A NAME]
// Each file exports its tests by name. They share one browser and their recordings.
import assert from "node:assert/strict";
import { test } from "node:test";

import { close, withPage } from "./harness.js";
import hostile from "./hostile.js";
import shell from "./shell.js";
import stacks from "./stacks.js";
import tables from "./tables.js";
import timeline from "./timeline.js";

const skip = process.getuid() !== 0 && "recording needs root";
const wanted = process.argv[2] ?? "";

for (const [name, run] of Object.entries({
	...shell,
	...timeline,
	...stacks,
	...tables,
	...hostile,
}))
	if (name.includes(wanted)) await test(name, { skip }, () => withPage(run));

await test("the servers end cleanly", async () => {
	assert.deepEqual(
		(await close()).filter((status) => status !== 0),
		[],
	);
});
