import { useRef } from "preact/hooks";

import { Facts } from "../ui/Facts";
import { useKeys } from "../ui/keys";

const TOPICS: Record<string, [string, string][]> = {
	Timeline: [
		["Drag", "select a time range"],
		["Click", "keep the details of what is there"],
		["Double click", "zoom to it"],
		["Click a name", "select it; with Ctrl, add it"],
		["Ctrl + wheel, W, S", "zoom"],
		["Shift + drag, A, D", "pan"],
		["Z, 0", "zoom to the selection, or show all"],
		["C", "light up the critical path"],
		["T", "search the tracks"],
		["Esc", "close the details, then drop the selection"],
	],
	"On a track": [
		["↑ ↓", "the track above or below"],
		["← →", "what it did before or after"],
		["G", "go to the waker"],
		["Space, Enter", "select it; open or close it"],
		["P, H", "pin it; hide it"],
	],
	Below: [
		["[ ]", "the previous or next tab"],
		["M", "more room, or the tracks again"],
		["/", "search"],
		["↑ ↓ ← →", "move among rows or frames"],
		["Enter, double click", "follow a row; zoom to a frame"],
		["N", "the next costliest line or instruction"],
		["Back", "undo a step"],
	],
};

export function Help() {
	const dialog = useRef<HTMLDialogElement>(null);
	const show = () => dialog.current?.showModal();

	useKeys({ "?": show });
	return (
		<>
			<button onClick={show} title="Keys and gestures ( ? )">
				Keys
			</button>
			<dialog ref={dialog} aria-label="Keys" onClick={() => dialog.current?.close()}>
				{Object.entries(TOPICS).map(([topic, facts]) => (
					<section key={topic}>
						<h2>{topic}</h2>
						<Facts facts={facts} />
					</section>
				))}
			</dialog>
		</>
	);
}
