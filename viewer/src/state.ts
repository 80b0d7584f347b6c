/* All that the user has chosen. It lives in the address, so that Back and reload work. */
import { useCallback, useEffect, useRef, useState } from "preact/hooks";

import { encodeParameters } from "./parameters";

const text = (value: string) => value;
const texts = (value: string) => value.split(",");
const flag = (value: string) => value === "1";
const number = (value: string) => (/^\d{1,16}$/.test(value) ? Number(value) : undefined);
const numbers = (value: string) => texts(value).flatMap((item) => number(item) ?? []);

const FILTER = {
	from: number,
	to: number,
	pid: numbers,
	tid: numbers,
	cpu: numbers,
	marker: text,
};

/** What decides which rows or frames the lower pane has. */
const CONTENT = {
	...FILTER,
	view: text,
	measure: text,
	on: text,
	search: text,
	focus: text,
	fold: flag,
	invert: flag,
	native: flag,
	slowest: flag,
	by_name: flag,
	chain: flag,
	by_process: flag,
	type: text,
	sort: number,
	ascending: flag,
};

/** Places among those rows or frames. */
const PLACES = { row: number, toggled: numbers, zoom: number };

const FIELDS = {
	...CONTENT,
	...PLACES,
	/** The one last selected, which Callers and Source show. */
	function: text,
	module: text,
	percent: flag,
	intel: flag,
	theme: text,
	height: number,

	view_from: number,
	view_to: number,
	path: flag,
	tracks: text,
	show: text,
	order: text,
	pinned: texts,
	hidden: texts,
	flipped: texts,
	/** The track that was last pointed out, and perhaps a time on it. */
	spot: text,
	spot_from: number,
	spot_to: number,
	spot_depth: number,
	/** What is lit up on the timeline. */
	lit: text,
	lit_on: text,
	lit_function: text,
};

type Field = keyof typeof FIELDS;
export type State = { [F in Field]?: ReturnType<(typeof FIELDS)[F]> };

/** A "step" is one that Back undoes; an "adjustment", like a zoom, changes the present step. */
export type Go = (change: State, kind?: "step" | "adjustment") => void;

/** Browsers ignore a page that rewrites its address at every frame. */
const SAVE_DELAY_MS = 100;

function readAddress(): State {
	const given = [...new URLSearchParams(location.hash.slice(1))];
	return Object.fromEntries(
		given
			.filter(([name]) => Object.hasOwn(FIELDS, name))
			.map(([name, value]) => [name, FIELDS[name as Field](value)]),
	);
}

/** Differs whenever the lower pane's rows do. */
export const contentOf = (state: State) =>
	encodeParameters(
		Object.fromEntries(Object.keys(CONTENT).map((name) => [name, state[name as Field]])),
	);

function changed(state: State, change: State): State {
	const isMoved = contentOf({ ...state, ...change }) !== contentOf(state);
	const places = isMoved ? { row: undefined, toggled: undefined, zoom: undefined } : {};
	return { ...state, ...places, ...change };
}

export function useAddress(): [State, Go] {
	const [state, setState] = useState(readAddress);
	const present = useRef(state);
	const timer = useRef<number>();

	useEffect(() => {
		const follow = () => {
			clearTimeout(timer.current);
			setState((present.current = readAddress()));
		};
		addEventListener("popstate", follow);
		return () => removeEventListener("popstate", follow);
	}, []);

	const go = useCallback<Go>((change, kind = "step") => {
		const address = () => `#${encodeParameters(present.current)}`;
		const save = () => history.replaceState(null, "", address());
		const before = address();

		clearTimeout(timer.current);
		if (kind === "step") save();
		setState((present.current = changed(present.current, change)));
		if (kind === "adjustment") timer.current = setTimeout(save, SAVE_DELAY_MS);
		else if (address() !== before) history.pushState(null, "", address());
	}, []);

	return [state, go];
}
