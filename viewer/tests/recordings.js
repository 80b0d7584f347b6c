// The recordings that tests share.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { build, record, scratch, serve, shared } from "./harness.js";

/** A server that a lock holds up, with every type of event. */
export const bank = shared(() => record("bank.dwell", "-t", "all", "--", build("bank.c", "bank")));

/** More processes than fit on screen, with the default types. */
export const jobs = shared(() => {
	const script = `for i in $(seq 24); do ${build("spin.c", "spin")} 5 & done; wait`;
	return record("jobs.dwell", "--", "sh", "-c", script);
});

/** Stacks from another tool. */
export function imported(name, lines) {
	writeFileSync(join(scratch, name), lines.join("\n") + "\n");
	return serve(name);
}
