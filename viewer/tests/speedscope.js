// Opens each file in speedscope, and has it save what it understood as FILE.saved.
import { close, launch } from "./harness.js";

const app = new URL("../node_modules/speedscope/dist/release/index.html", import.meta.url);
const browser = await launch(
	"--enable-unsafe-swiftshader",
	"--host-resolver-rules=MAP * ~NOTFOUND",
);
try {
	for (const path of process.argv.slice(2)) {
		const page = await browser.newPage({ viewport: { width: 800, height: 150 } });
		const failure = new Promise((_, reject) => {
			page.on("pageerror", reject);
			page.on("dialog", (dialog) => reject(new Error(`${path}: ${dialog.message()}`)));
		});
		const save = async () => {
			await page.goto(app.href);
			await page.setInputFiles("input[type=file] >> nth=0", path);
			const download = page.waitForEvent("download");
			await page.getByText("Export").click();
			await (await download).saveAs(`${path}.saved`);
		};

		page.setDefaultTimeout(100_000);
		await Promise.race([failure, save()]);
		await page.close();
	}
} finally {
	await close();
}
