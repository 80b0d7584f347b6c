import type { StackQuery } from "../api";
import { filterOf, findMeasure, type Session } from "../session";

/** The tree that every stack view shows, before it is inverted or searched. */
export function stackQueryOf({ overview, state }: Session): StackQuery {
	const { on, native, fold, focus } = state;
	const measure = findMeasure(overview, state.measure).name;
	return { ...filterOf(state), measure, on, native, fold, focus };
}
