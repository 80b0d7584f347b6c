import { render } from "preact";

import "./styles/base.css";

render(<h1>dwell</h1>, document.body);
