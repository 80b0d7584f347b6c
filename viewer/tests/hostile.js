import assert from "node:assert/strict";

import { build, DWELL, record } from "./harness.js";
import { open, shows, tab } from "./page.js";
import { bank, imported } from "./recordings.js";

const THREAD = "<img src=x>&\"'";
const MARKUP = "</script><img src=x onerror=alert(1)>";

async function assertInert(page) {
	assert.equal(await page.locator("body img, body script").count(), 0);
}

export default {
	async "hostile names of threads, markers and files stay text"(page) {
		const script = `"$0" "$2" "$(printf 'a\\033\\377\\342\\200\\256b')"; "$1" mark "$3"; echo >"$2"`;
		const words = [build("named_threads.c", "named"), DWELL, THREAD, MARKUP];
		const recording = await record(
			"hostile.dwell",
			"-t",
			"filesystem",
			"--",
			"sh",
			"-c",
			script,
			...words,
		);
		await open(page, recording);

		await shows(page.getByRole("tree"), THREAD);
		await shows(page.getByRole("tree"), "a?\ufffd?b");
		for (const [title, name] of [
			["Threads", THREAD],
			["Markers", MARKUP],
			["Files", THREAD],
			["Events", THREAD],
		]) {
			await tab(page, title).click();
			await page.getByLabel("Search rows").fill("<img");
			await page.getByRole("gridcell").filter({ hasText: name }).first().click();
			await shows(page.getByRole("complementary"), name);
			await assertInert(page);
		}
	},

	async "hostile names of functions stay text"(page) {
		const name = `${MARKUP}#&view=x,${"long".repeat(300)}`;
		await open(page, await imported("hostile.folded", [`main;${name} 5`]));
		await page.getByRole("application").hover({ position: { x: 50, y: 2.5 * 18 } });
		await shows(page.getByRole("tooltip"), name);
		await assertInert(page);

		await page.getByRole("application").click({ position: { x: 50, y: 2.5 * 18 } });
		await page.getByRole("button", { name: "Focus" }).click();
		await page.reload();
		await shows(page.locator(".chip"), name);
		await tab(page, "Callers").click();
		await shows(page.locator(".bar.function"), name);
		await assertInert(page);
	},

	async "a request without the token gets nothing"(page) {
		const { url } = await bank();
		for (const path of ["/", "/viewer.js", "/api/overview", "/0/api/overview"]) {
			const response = await page.request.get(new URL(path, url).href);
			assert.ok(response.status() >= 400);
			assert.doesNotMatch(await response.text(), /bank|<script/);
		}
		assert.match(await (await page.request.get(`${url}api/overview`)).text(), /bank/);
	},
};
