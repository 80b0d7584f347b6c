import { capitalised, formatDuration, printable } from "../format";
import { useSession } from "../session";
import { Switch } from "../ui/controls";
import { FilterChips } from "./FilterChips";
import { Help } from "./Help";

export function Header() {
	const { overview, go, palette } = useSession();
	const { file, command, duration_ns, warnings } = overview;
	const otherTheme = palette.isDark ? "light" : "dark";

	return (
		<header>
			<div class="bar">
				<h1>dwell</h1>
				<strong class="cut">{printable(command ?? file)}</strong>
				{command && <span class="cut faint">{printable(file)}</span>}
				{duration_ns > 0 && <span class="faint">{formatDuration(duration_ns)}</span>}
				<FilterChips />
				<span class="spacer" />
				{overview.has_interpreter_frames && (
					<Switch
						field="native"
						label="Native frames"
						hint="Show the interpreter's own frames too"
					/>
				)}
				<button onClick={() => go({ theme: otherTheme }, "adjustment")}>
					{capitalised(otherTheme)} theme
				</button>
				<Help />
			</div>
			{warnings.map((warning) => (
				<p key={warning} class="warning" role="alert">
					{capitalised(printable(warning))}
				</p>
			))}
		</header>
	);
}
