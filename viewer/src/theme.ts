import { useEffect, useMemo, useState } from "preact/hooks";

const COLOURS = [
	"background",
	"text",
	"faint",
	"line",
	"accent",
	"user",
	"kernel",
	"runnable",
	"blocked",
	"unknown",
	"level",
	"marker",
	"loss",
	"lit",
] as const;

/** The style sheet's colours, for canvases. */
export type Palette = Record<(typeof COLOURS)[number], string> & { isDark: boolean };

/** Applies the chosen theme, or else the system's. */
export function useTheme(chosen: string | undefined): Palette {
	const system = useMemo(() => matchMedia("(prefers-color-scheme: dark)"), []);
	const [prefersDark, setPrefersDark] = useState(system.matches);
	const isDark = chosen ? chosen === "dark" : prefersDark;

	useEffect(() => {
		system.onchange = () => setPrefersDark(system.matches);
	}, [system]);

	return useMemo(() => {
		document.documentElement.dataset.theme = isDark ? "dark" : "light";
		const style = getComputedStyle(document.documentElement);
		const colours = COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]);
		return { ...Object.fromEntries(colours), isDark } as Palette;
	}, [isDark]);
}
