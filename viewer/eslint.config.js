import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import ts from "typescript-eslint";

export default ts.config(
	js.configs.recommended,
	{
		files: ["src/**/*.{ts,tsx}"],
		extends: [ts.configs.strictTypeChecked, hooks.configs["recommended-latest"]],
		languageOptions: { parserOptions: { projectService: true } },
		rules: {
			"@typescript-eslint/no-confusing-void-expression": [
				"error",
				{ ignoreArrowShorthand: true },
			],
			"@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
			// Names from profiled programs must stay text.
			"no-restricted-syntax": [
				"error",
				":matches(Identifier, JSXIdentifier)[name=/^(inner|outer|insertAdjacent|dangerouslySetInner)HTML$/]",
			],
		},
	},
	{
		files: ["*.js", "tests/*.js"],
		languageOptions: {
			globals: { process: "readonly", URL: "readonly", URLSearchParams: "readonly" },
		},
	},
);
