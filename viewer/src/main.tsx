import { render } from "preact";

import { App } from "./shell/App";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/timeline.css";
import "./styles/tables.css";
import "./styles/stacks.css";

render(<App />, document.body);
