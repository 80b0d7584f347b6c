import { useEffect, useRef, useState } from "preact/hooks";

import type { Failure, Queries } from "./api";
import { encodeParameters } from "./parameters";

type Ask<N extends keyof Queries> = Queries[N]["ask"];
type Answer<N extends keyof Queries> = Queries[N]["answer"];

export interface Result<N extends keyof Queries> {
	/** The latest answer, with the query that it answers. */
	latest?: { asked: Ask<N>; answer: Answer<N> };
	error?: string;
	/** A newer query is on its way. */
	isStale: boolean;
}

/** How long a query may go on once it is outdated, so that a drag keeps getting answers. */
const GRACE_MS = 200;

async function ask<N extends keyof Queries>(url: string, signal: AbortSignal): Promise<Answer<N>> {
	const response = await fetch(url, { signal }).catch(() => {
		throw new Error(
			"dwell is not answering. Run 'dwell view' again, and open its new address.",
		);
	});
	const body: unknown = await response.json();
	if (!response.ok) throw new Error((body as Failure).error);
	return body as Answer<N>;
}

/** Asks whenever the parameters change, one query at a time; with null, it asks nothing. */
export function useQuery<N extends keyof Queries>(name: N, asked: Ask<N> | null): Result<N> {
	const url = asked && `api/${name}?${encodeParameters(asked)}`;
	const [result, setResult] = useState<Omit<Result<N>, "isStale"> & { url?: string }>({});
	const turn = useRef(Promise.resolve());

	useEffect(() => {
		if (!url) {
			setResult({});
			return undefined;
		}
		const controller = new AbortController();
		let isWanted = true;
		turn.current = turn.current.then(async () => {
			if (!isWanted) return;
			try {
				setResult({ url, latest: { asked, answer: await ask<N>(url, controller.signal) } });
			} catch (error) {
				if (!controller.signal.aborted) setResult({ url, error: (error as Error).message });
			}
		});
		return () => {
			isWanted = false;
			setTimeout(() => controller.abort(), GRACE_MS);
		};
		// eslint-disable-next-line react-hooks/exhaustive-deps -- the URL stands for `asked`
	}, [url]);

	return url ? { ...result, isStale: result.url !== url } : { isStale: false };
}
