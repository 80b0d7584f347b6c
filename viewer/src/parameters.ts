type Value = string | number | boolean | (string | number)[] | undefined;

/** For queries and for the page's own address. What is empty or off is left out. */
export function encodeParameters(values: object): string {
	const parameters = new URLSearchParams();
	for (const [name, value] of Object.entries(values) as [string, Value][]) {
		const text = value === true ? "1" : value === false ? "" : String(value ?? "");
		if (text) parameters.set(name, text);
	}
	return parameters.toString().replaceAll("%2C", ",");
}

/** The list with the item taken out if it was there, and added if not. */
export function toggled<T>(list: T[] | undefined, item: T): T[] {
	return list?.includes(item) ? list.filter((other) => other !== item) : [...(list ?? []), item];
}
