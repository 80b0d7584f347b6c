import type { Frame } from "../api";
import { baseName, printable } from "../format";

function placeOf({ file, line, module }: Frame): string {
	return printable(file ? `${baseName(file)}:${line}` : baseName(module));
}

/** Innermost first. With a limit, the kernel's frames are cut before the program's. */
export function Stack({ frames, limit }: { frames: Frame[]; limit?: number }) {
	const isCut = limit !== undefined && frames.length > limit;
	const firstUser = frames.findIndex((frame) => !frame.kernel);
	const start = isCut ? Math.max(0, firstUser) : 0;
	const shown = frames.slice(start, isCut ? start + limit : undefined);
	const rest = frames.length - start - shown.length;

	return (
		<ol class="stack" aria-label="Stack">
			{start > 0 && <li class="faint">{start} in the kernel</li>}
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
