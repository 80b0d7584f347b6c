import { Fragment } from "preact";

export function Facts({ facts }: { facts: (readonly [name: string, value: string])[] }) {
	return (
		<dl class="facts">
			{facts.map(([name, value], index) => (
				<Fragment key={index}>
					<dt>{name}</dt>
					<dd>{value}</dd>
				</Fragment>
			))}
		</dl>
	);
}
