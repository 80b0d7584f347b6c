"use strict";

const LABEL_PX = 20;
const statusLine = document.getElementById("status");
const HELP = `Click a frame to zoom, Escape to reset, / to search. ${statusLine.textContent}`;
const frameOf = new Map();

// Frames come in preorder, so a frame's descendants are those from its index up to its end.
function readFrames() {
  const all = [];
  const open = [];
  for (const element of document.getElementById("frames").children) {
    const number = (name) => parseFloat(element.getAttribute(name));
    const frame = {
      element,
      index: all.length,
      end: Infinity,
      name: element.querySelector("text").textContent,
      x: number("x"),
      y: number("y"),
      width: number("width"),
    };
    while (open.length && open.at(-1).y >= frame.y) open.pop().end = frame.index;
    open.push(frame);
    all.push(frame);
    frameOf.set(element, frame);
  }
  return all;
}

function addControls() {
  const html = (tag) => document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  const holder = document.createElementNS(document.documentElement.namespaceURI, "foreignObject");
  const placement = { id: "controls", x: "100%", y: 4, width: 320, height: 28 };
  for (const [name, value] of Object.entries(placement)) holder.setAttribute(name, value);
  const input = Object.assign(html("input"), { placeholder: "Search (text or regexp)" });
  const output = html("output");
  holder.appendChild(html("div")).append(output, input);
  document.documentElement.append(holder);
  return [input, output];
}

const allFrames = readFrames();
const [searchBox, searchResult] = addControls();
let zoomed = allFrames[0];

const isWithin = (frame, outer) => frame.index >= outer.index && frame.index < outer.end;

function zoom(target) {
  if (!target) return;
  zoomed = target;
  const scale = 100 / target.width;
  const labelPercent = (100 * LABEL_PX) / window.innerWidth;
  for (const frame of allFrames) {
    const inside = isWithin(frame, target);
    const above = !inside && isWithin(target, frame);
    const width = above ? 100 : frame.width * scale;
    const { element } = frame;
    element.classList.toggle("hidden", !inside && !above);
    if (!inside && !above) continue;
    element.classList.toggle("ancestor", above);
    element.classList.toggle("narrow", width < labelPercent);
    element.setAttribute("x", `${above ? 0 : (frame.x - target.x) * scale}%`);
    element.setAttribute("width", `${width}%`);
  }
}

// Names such as "operator[]" and "f(int)" are found as text, whatever they mean as patterns.
function makeMatcher(query) {
  const hasText = (name) => name.toLowerCase().includes(query.toLowerCase());
  try {
    const pattern = new RegExp(query, "i");
    return (name) => hasText(name) || pattern.test(name);
  } catch {
    return hasText;
  }
}

function search(query) {
  const matches = makeMatcher(query);
  let percent = 0;
  let countedUntil = 0;
  for (const frame of allFrames) {
    const isMatch = query !== "" && frame.index > 0 && matches(frame.name);
    frame.element.classList.toggle("match", isMatch);
    if (isMatch && frame.index >= countedUntil) {
      percent += frame.width;
      countedUntil = frame.end;
    }
  }
  searchResult.textContent = query ? `${percent.toFixed(1)}% matches` : "";
}

const frameAt = (event) => frameOf.get(event.target.closest("svg"));

document.addEventListener("click", (event) => zoom(frameAt(event)));
document.addEventListener("mouseover", (event) => {
  statusLine.textContent = frameAt(event)?.element.querySelector("title").textContent ?? HELP;
});
document.addEventListener("keydown", (event) => {
  const wantsSearch = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
  if (event.key === "Escape") {
    searchBox.value = "";
    search("");
    zoom(allFrames[0]);
  } else if (wantsSearch && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});
searchBox.addEventListener("input", () => search(searchBox.value));
window.addEventListener("resize", () => zoom(zoomed));
statusLine.textContent = HELP;
zoom(zoomed);
