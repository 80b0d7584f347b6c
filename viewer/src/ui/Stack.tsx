import { useState } from "preact/hooks";

import type { Frame } from "../api";
import { baseName, printable } from "../format";

function placeOf({ file, line, module }: Frame): string {
	return printable(file ? `${baseName(file)}:${line}` : baseName(module));
}

/** Innermost first. Until a click, the kernel's frames above a program's are one line. */
export function Stack({ frames, limit = Infinity }: { frames: Frame[]; limit?: number }) {
	const [showsKernel, setShowsKernel] = useState(false);
	const firstUser = frames.findIndex((frame) => !frame.kernel);
	const start = showsKernel || firstUser < 2 ? 0 : firstUser;
	const shown = frames.slice(start, start + limit);
	const rest = frames.length - start - shown.length;

	return (
		<ol class="stack" aria-label="Stack">
			{start > 0 && (
				<li class="kernel">
					<span class="cut">{printable(frames[0]?.function ?? "")}</span>
					<button class="faint" onClick={() => setShowsKernel(true)}>
						{start} in the kernel
					</button>
				</li>
			)}
			{shown.map((frame, index) => (
				<li
					key={index}
					class={frame.kernel ? "kernel" : "user"}
					title={printable(
						`${frame.function} at ${frame.module}+0x${frame.offset.toString(16)}`,
					)}
				>
					<span class="cut">{printable(frame.function)}</span>
					<span class="cut faint">
						{placeOf(frame)}
						{frame.inlined && ", inlined"}
					</span>
				</li>
			))}
			{rest > 0 && <li class="faint">{rest} more</li>}
		</ol>
	);
}
