/* Tracks as the filter's processes, threads and CPUs. */
import type { Track } from "../api";
import { toggled } from "../parameters";
import type { State } from "../state";

export function isSelected({ kind, pid, tid, cpu }: Track, state: State): boolean {
	const has = (ids: number[] | undefined, id: number | undefined) =>
		id !== undefined && !!ids?.includes(id);

	if (kind === "cpu") return has(state.cpu, cpu);
	if (kind === "thread" && state.tid?.length) return has(state.tid, tid);
	return (kind === "thread" || kind === "process") && has(state.pid, pid);
}

/** Selects a track alone, or with `adds` beside the others. Doing so again undoes it. */
export function select(track: Track, adds: boolean, state: State, tracks: Track[]): State {
	const { kind, pid = 0, tid = 0, cpu = 0 } = track;
	const choose = (ids: number[] | undefined, id: number) =>
		adds || String(ids) === String(id) ? toggled(ids, id) : [id];
	const threadsOf = (pids: number[] = []) =>
		tracks.flatMap((t) =>
			t.kind === "thread" && pids.includes(t.pid ?? 0) ? (t.tid ?? []) : [],
		);

	if (kind === "total") return { pid: undefined, tid: undefined, cpu: undefined };
	if (kind === "cpu") return { cpu: choose(state.cpu, cpu) };
	// An event must pass both lists, so a mix of processes and threads is given as threads.
	if (kind === "thread")
		return {
			pid: undefined,
			tid: choose(state.tid?.length ? state.tid : threadsOf(adds ? state.pid : []), tid),
		};
	if (kind !== "process") return {};
	if (adds && state.tid?.length)
		return { tid: [...new Set([...state.tid, ...threadsOf([pid])])] };
	return { pid: choose(state.pid, pid), tid: undefined };
}
