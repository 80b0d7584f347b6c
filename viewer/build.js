// Bundles the page. Usage: node build.js DIRECTORY DEPFILE, where DIRECTORY has node_modules.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const [directory, depfile] = process.argv.slice(2);
const packages = resolve(directory, "node_modules");
const script = join(directory, "viewer.js");

const { metafile } = createRequire(join(packages, "."))("esbuild").buildSync({
	entryPoints: [fileURLToPath(new URL("src/main.tsx", import.meta.url))],
	outfile: script,
	nodePaths: [packages],
	bundle: true,
	minify: true,
	target: "es2022",
	metafile: true,
});

const inputs = Object.keys(metafile.outputs[script].inputs);
for (const folder of new Set(inputs.flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []))) {
	const licence = readFileSync(join(folder, "LICENSE"), "utf8");
	appendFileSync(script, `/*! ${folder.split("/").pop()}\n${licence}*/\n`);
}

const sources = Object.keys(metafile.inputs).filter((path) => !path.includes("node_modules/"));
writeFileSync(depfile, `${script}: ${sources.map((p) => p.replaceAll(" ", "\\ ")).join(" ")}\n`);
