import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";

import { printable } from "../format";
import { useSession } from "../session";
import type { State } from "../state";
import { useKeys } from "./keys";

type FieldOf<T> = { [F in keyof State]-?: State[F] extends T | undefined ? F : never }[keyof State];

interface SwitchProps {
	field: FieldOf<boolean>;
	label: string;
	hint?: string;
	/** What else a click changes. */
	also?: State;
}

export function Switch({ field, label, hint, also }: SwitchProps) {
	const { state, go } = useSession();
	return (
		<label class="switch" title={hint}>
			<input
				type="checkbox"
				checked={state[field] ?? false}
				onChange={() => go({ ...also, [field]: !state[field] })}
			/>
			{label}
		</label>
	);
}

interface MenuProps {
	label: string;
	value: string;
	options: [value: string, title: string][];
	onChange: (value: string) => void;
}

export function Menu({ label, value, options, onChange }: MenuProps) {
	return (
		<select
			aria-label={label}
			title={label}
			value={value}
			onChange={(event) => onChange(event.currentTarget.value)}
		>
			{options.map(([option, title]) => (
				<option key={option} value={option}>
					{title}
				</option>
			))}
		</select>
	);
}

interface SearchProps {
	field: FieldOf<string>;
	label: string;
	shortcut: string;
	/** What else typing changes. */
	also?: State;
}

export function SearchBox({ field, label, shortcut, also }: SearchProps) {
	const { state, go } = useSession();
	const ref = useRef<HTMLInputElement>(null);

	useKeys({ [shortcut]: () => ref.current?.select() });
	return (
		<input
			ref={ref}
			type="search"
			aria-label={label}
			placeholder={`${label}  ( ${shortcut} )`}
			spellcheck={false}
			value={state[field] ?? ""}
			onInput={(event) =>
				go(
					{ ...also, [field]: event.currentTarget.value },
					state[field] ? "adjustment" : "step",
				)
			}
			onKeyDown={({ key, currentTarget }) => {
				if (key === "Enter" || (key === "Escape" && !state[field])) currentTarget.blur();
			}}
		/>
	);
}

/** Something that narrows what is shown, until a click applies `undo`. */
export function Chip({ kind, text, undo }: { kind: string; text: string; undo: State }) {
	const { go } = useSession();
	return (
		<button class="chip" title={`${printable(text)}\nClick to remove`} onClick={() => go(undo)}>
			<span class="faint">{kind}</span>
			<span class="cut">{printable(text)}</span>
			<span aria-hidden="true">×</span>
		</button>
	);
}

export function Notice({ children }: { children: ComponentChildren }) {
	return (
		<p class="notice" role="status">
			{children}
		</p>
	);
}
