import { useLayoutEffect } from "preact/hooks";

/** By the key's name, as in "ArrowUp" or "w". */
export type Keys = Record<string, (() => void) | undefined>;

/** Leaves the browser its shortcuts, and fields their typing. */
export function handleKey(event: KeyboardEvent, keys: Keys): void {
	const action = keys[event.key] ?? keys[event.key.toLowerCase()];
	const target = event.target as Element;
	const isTaken =
		target.closest("input[type=search], dialog") ??
		(["Enter", " "].includes(event.key) && target.closest("button, input, select"));

	if (!action || isTaken || event.defaultPrevented) return;
	if (event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph")))
		return;
	event.preventDefault();
	action();
}

/** Keys that work wherever the focus is. */
export function useKeys(keys: Keys): void {
	useLayoutEffect(() => {
		const listen = (event: KeyboardEvent) => handleKey(event, keys);
		addEventListener("keydown", listen);
		return () => removeEventListener("keydown", listen);
	});
}
