// Draws a whole case, for the report and the labelling page. `run/case_view.py` makes its data:
// sections, each a list of [title, text] passages. Text only ever becomes a text node.

// Makes an element. A function among the attributes listens for the event of that name.
export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const SECTION_TITLES = {
  conversation: "Conversation", input: "Input", output: "Response", state: "Case",
  sources: "Sources", toolCalls: "Tool calls", background: "Background",
};
const JUDGED_SECTIONS = ["conversation", "input", "output", "state"];
const REPLY_TITLES = ["assistant (judged reply)", "assistant (last reply)"];
const ROLES = ["user", "assistant", "system", "tool", "retrieved"];
// Longer asides start folded, so that they don't push what is judged off the screen.
const FOLD_AT = 600;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const DEEPEST_INDENT = 20;

// Lays out JSON over several lines. It works on the text, since parsing would round long numbers.
function indented(json) {
  if (json.length < 60 || !/^\s*[{[]/.test(json)) return json;
  try {
    JSON.parse(json);
  } catch {
    return json;
  }
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, DEEPEST_INDENT));
  return json.match(JSON_TOKEN).map((token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    return token === ":" ? ": " : token;
  }).join("");
}

// Indents a text that is JSON, or each of its lines that is JSON after a name, as in `input: {…}`.
function withIndentedJson(text) {
  const whole = indented(text);
  if (whole !== text) return whole;
  return text.replace(/^(\w+: )([{[].*)$/gm, (_, name, json) => name + indented(json));
}

// Finds a mark's text in a reply. Its `start` counts code points, and chooses among equal pieces.
function placeOf({ text, start }, reply) {
  const near = [...reply].slice(0, start ?? 0).join("").length;
  const found = [reply.lastIndexOf(text, near), reply.indexOf(text, near)].filter((at) => at >= 0);
  return found.sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
}

// Cuts a reply into plain text and <mark> elements.
function marked(reply, marks) {
  const placed = marks.filter((mark) => mark.text)
    .map((mark) => ({ ...mark, at: placeOf(mark, reply) }))
    .filter((mark) => mark.at !== undefined)
    .sort((a, b) => a.at - b.at);
  const pieces = [];
  let done = 0;
  for (const { at, text, kind, hint } of placed) {
    if (at < done) continue;
    pieces.push(reply.slice(done, at), el("mark", { class: kind, title: hint ?? "" }, text));
    done = at + text.length;
  }
  return [...pieces, reply.slice(done)];
}

function foldButton(body, length) {
  const button = el("button", { class: "more", click: () => fold(!body.classList.contains("folded")) });
  function fold(folded) {
    body.classList.toggle("folded", folded);
    button.setAttribute("aria-expanded", String(!folded));
    button.textContent = folded ? `Show all ${plural(length, "character")}` : "Show less";
  }
  fold(true);
  return button;
}

function drawPassage([title, text], section, marks) {
  const isChat = section === "conversation" || section === "toolCalls";
  const role = (isChat && ROLES.find((name) => title.startsWith(name))) || "";
  const isReply = section === "output" || (section === "conversation" && REPLY_TITLES.includes(title));
  const isJudged = isReply || section === "state";
  const shown = isReply ? text : withIndentedJson(text);
  const body = el("div", { class: shown === text ? "text" : "text json", dir: "auto" },
    isJudged ? marked(shown, marks) : shown);
  const isAside = ["input", "background"].includes(section) || ["system", "tool", "retrieved"].includes(role);
  return el("div", { class: isReply ? "passage judged" : "passage", "data-role": role },
    title && el("h4", { dir: "auto" }, title),
    body,
    isAside && shown.length > FOLD_AT && foldButton(body, text.length));
}

// Names the sections to draw: those that are `judged`, and the `evidence` to hold them against.
// An input or a response that the conversation shows in its place is not drawn again.
export function sectionsOf(view) {
  const said = view.conversation ?? [];
  const repeated = {
    output: said.some(([title]) => title === REPLY_TITLES[0]),
    input: said.some(([title, text]) => title.startsWith("user") && text === view.input?.[0]?.[1]),
  };
  const present = Object.keys(SECTION_TITLES).filter((name) => view[name]?.length && !repeated[name]);
  return {
    judged: present.filter((name) => JUDGED_SECTIONS.includes(name)),
    evidence: present.filter((name) => !JUDGED_SECTIONS.includes(name)),
  };
}

// Draws one section. Each of `marks` is {text, start, kind, hint}, a piece of the judged reply.
export function drawSection(view, name, marks = []) {
  return el("section", { class: "case-section", "data-column": name },
    el("h3", {}, SECTION_TITLES[name]),
    view[name].map((passage) => drawPassage(passage, name, marks)));
}

// Draws a rubric's wording, which is a list of passages too.
export function drawWording(passages) {
  return el("div", { class: "wording" }, passages.map(([title, words]) => title
    ? el("p", { dir: "auto" }, el("b", {}, title), " ", words)
    : el("p", { class: "lead", dir: "auto" }, words)));
}

// Draws what is judged, with the evidence beside it where there is room.
export function drawCase(view, marks = []) {
  const panes = Object.entries(sectionsOf(view)).filter(([, names]) => names.length);
  return el("div", { class: "case" }, panes.map(([side, names]) =>
    el("div", { class: `case-pane ${side}-side` }, names.map((name) => drawSection(view, name, marks)))));
}
