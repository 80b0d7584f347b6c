import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

import type { Queries } from "../api";
import { asSentence } from "../format";
import { type Result, useQuery } from "../query";
import { Notice } from "./controls";

const POLL_MS = 300;

/** Shows itself only once the wait is long enough to notice. */
export function ProgressBar() {
	const [tick, setTick] = useState(0);
	const progress = useQuery("progress", tick ? { tick } : null).latest?.answer;

	useEffect(() => {
		const timer = setInterval(() => setTick((count) => count + 1), POLL_MS);
		return () => clearInterval(timer);
	}, []);
	if (!tick) return null;
	return progress?.total ? (
		<progress key="known" aria-label="Reading" value={progress.done} max={progress.total} />
	) : (
		<progress key="unknown" aria-label="Reading" />
	);
}

interface Props<N extends keyof Queries> {
	result: Result<N>;
	children: (latest: NonNullable<Result<N>["latest"]>) => ComponentChildren;
}

/** The latest answer to a query, or why there is none. */
export function Awaited<N extends keyof Queries>({ result, children }: Props<N>) {
	return (
		<div class="awaited" aria-busy={result.isStale}>
			{result.isStale && <ProgressBar />}
			{result.error && <Notice>{asSentence(result.error)}</Notice>}
			{result.latest ? children(result.latest) : result.isStale && <Notice>Reading…</Notice>}
		</div>
	);
}
