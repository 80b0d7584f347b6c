import { useSession } from "../session";
import { handleKey, useKeys } from "../ui/keys";
import { findView, listTabs, openView, presentView, type Tab } from "../views";

export function Tabs() {
	const { overview, state, go } = useSession();
	const tabs = listTabs(overview);
	const view = presentView(overview, state);
	const present = tabs.findIndex((tab) => view in tab.views);

	const filledView = (tab: Tab) =>
		Object.keys(tab.views).find((name) => !findView(overview, name)?.missing);
	const open = (tab: Tab | undefined) => {
		const name = tab && (filledView(tab) ?? Object.keys(tab.views)[0]);
		if (name) go(openView(state, name));
	};
	const previous = () => open(tabs.at(present - 1));
	const next = () => open(tabs[(present + 1) % tabs.length]);

	useKeys({ "[": previous, "]": next });
	return (
		<nav
			class="tabs"
			role="tablist"
			tabIndex={0}
			aria-activedescendant={`tab${present}`}
			onKeyDown={(event) => handleKey(event, { ArrowLeft: previous, ArrowRight: next })}
		>
			{tabs.map((tab, index) => (
				<div
					key={tab.title}
					id={`tab${index}`}
					role="tab"
					class={filledView(tab) ? "" : "unrecorded"}
					aria-selected={index === present}
					onClick={() => open(tab)}
				>
					{tab.title}
				</div>
			))}
		</nav>
	);
}
