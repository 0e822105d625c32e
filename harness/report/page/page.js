"use strict";
// Text reaches the page only as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const findElement = (selector) => document.querySelector(selector);
const getKey = (index, axes) => JSON.stringify(getAxisValues(index, axes));
const formatCount = (value) => value.toLocaleString("en");

const MAX_COLUMNS = 36;
const MAX_LABELED_COLUMNS = 6;
const MAX_LABELED_CELLS = 100;
const MAX_INITIAL_CELLS = 2500;
const SYMBOLS = { passed: "", xfailed: "x", skipped: "s", failed: "F", error: "E" };
let selected = null;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

function renderFields(fields) {
  const entries = Object.entries(fields).filter(([, text]) => text);
  const renderLines = (text) => (text.split?.("\n") ?? [text]).map((line) => createElement("div", {}, line));
  const renderField = ([label, text]) => [createElement("dt", {}, label), createElement("dd", {}, renderLines(text))];
  return createElement("dl", {}, entries.flatMap(renderField));
}

function renderCommand([name, command]) {
  const code = createElement("code", {}, command);
  const button = createElement("button", {}, `Copy ${name}`);
  button.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command);
  };
  return createElement("div", { className: "command" }, button, code);
}

/** Appends the first `count` of `items` to `parent`, and a button that appends more. */
function appendPaginated(parent, items, count, render) {
  parent.append(...items.slice(0, count).map(render));
  const rest = items.slice(count);
  if (rest.length) {
    const more = createElement("button", { className: "link" }, `and ${formatCount(rest.length)} more`);
    more.onclick = () => {
      more.remove();
      appendPaginated(parent, rest, 200, render);
    };
    parent.append(more);
  }
  return parent;
}

/** Returns a details element that calls `render` for its content when first opened. */
function renderDetails(properties, summary, render) {
  const details = createElement("details", properties, createElement("summary", {}, summary));
  const fillContent = () => details.open && details.children.length === 1 && details.append(...render());
  details.ontoggle = fillContent;
  fillContent();
  return details;
}

function renderVariantLink(index, text) {
  if (typeof index === "string") return text ?? index;
  text ??= data.variants[index].id;
  return createElement("button", { className: "link", onclick: () => showVariant(index) }, text);
}

function renderVariantList(summary, indexes) {
  const renderItem = (index) => createElement("li", {}, renderVariantLink(index));
  return renderDetails({}, summary, () => [appendPaginated(createElement("ul"), indexes, 20, renderItem)]);
}

async function showCode(title, variant) {
  const bytes = Uint8Array.from(atob(data.code[variant.code[title]]), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const name = variant.function;
  const isDefinition = (line) =>
    line.startsWith(`${name}:`) || (line.startsWith("define") && line.replaceAll('"', "").includes(`@${name}(`));
  const line = name && text.split("\n").find(isDefinition);
  const start = line ? text.indexOf(`\n${line}`) + 1 : 0;
  const mark = createElement("mark", {}, line);
  findElement("#code strong").textContent = `${title} of ${variant.id}`;
  findElement("#code pre").replaceChildren(text.slice(0, start), mark, text.slice(start + mark.textContent.length));
  findElement("#code").showModal();
  mark.scrollIntoView({ block: "start", inline: "start" });
}

function showVariant(index) {
  const variant = data.variants[index];
  selected = index;
  findElement("td .selected")?.classList.remove("selected");
  findElement(`td [value="${index}"]`)?.classList.add("selected");
  const titles = Object.keys(variant.code ?? {});
  const stored = titles.filter((title) => variant.code[title] in data.code);
  const buttons = stored.map((title) => createElement("button", { onclick: () => showCode(title, variant) }, title));
  const summary = [variant.outcome, variant.label].filter(Boolean).join(", ");
  const parts = [
    createElement("h3", {}, variant.id),
    createElement("p", {}, renderChip(variant.status, variant.status), summary),
    createElement("div", { className: "buttons" }, buttons),
    stored.length < titles.length &&
      createElement("p", { className: "dim" }, "The code is over the run's storage limit. Rerun with --html."),
    ...Object.entries(variant.commands).map(renderCommand),
    "error" in variant && createElement("div", { id: "error" }, data.texts[variant.error].split("\n").map(renderLine)),
    renderFields({
      ...Object.fromEntries(Object.entries(variant.fields).map(([label, text]) => [label, data.texts[text]])),
      Changes: variant.changes?.map((text) => data.texts[text]).join("\n"),
    }),
  ];
  findElement("#detail").replaceChildren(...parts.filter(Boolean));
}

/** Indents with a margin, so that wrapped text stays indented. */
function renderLine(line) {
  const node = createElement("div", {}, line.trimStart());
  node.style.marginLeft = `${line.length - line.trimStart().length}ch`;
  return node;
}

function renderChip(status, ...children) {
  return createElement("span", { className: `chip ${status}` }, children);
}

function renderGroup({ title, fields, example, variants }) {
  const { bisect, rerun } = data.variants[example].commands;
  return createElement("article", { className: "group" }, [
    createElement("h3", {}, title),
    renderFields({ ...fields, Example: renderVariantLink(example) }),
    renderCommand(bisect ? ["bisect", bisect] : ["rerun", rerun]),
    variants.length > 1 && renderVariantList(`All ${formatCount(variants.length)} variants`, variants),
  ]);
}

function renderEntry({ text, variants }) {
  const content = variants.length > 1 ? renderVariantList(text, variants) : renderVariantLink(variants[0], text);
  return createElement("li", {}, content);
}

/** Returns the distinct combinations of `axes` among the variants at `indexes`, in matrix order. */
function listCombinations(indexes, axes) {
  const ranks = axes.map(() => new Map());
  const found = new Map();
  for (const index of indexes) {
    const values = getAxisValues(index, axes);
    values.forEach((value, axis) => ranks[axis].has(value) || ranks[axis].set(value, ranks[axis].size));
    found.set(JSON.stringify(values), values);
  }
  const compareRanks = (a, b) => ranks.map((rank, axis) => rank.get(a[axis]) - rank.get(b[axis])).find(Boolean) ?? 0;
  return [...found.values()].sort(compareRanks);
}

function getAxisValues(index, axes) {
  const variantAxes = data.variants[index].axes;
  return axes.map((axis) => (Object.hasOwn(variantAxes, axis) ? variantAxes[axis] : "-"));
}

/** Returns the heading of `lines[index]` at `depth`, spanning equal lines, or null if the previous one spans it. */
function renderHeading(lines, index, depth, span) {
  const isSameSpan = (row) => lines[row]?.slice(0, depth + 1).every((value, axis) => value === lines[index][axis]);
  if (isSameSpan(index - 1)) return null;
  let count = 1;
  while (isSameSpan(index + count)) count++;
  return createElement("th", { [span]: count }, createElement("span", {}, lines[index][depth]));
}

function renderCell(index, dense) {
  if (index === undefined) return createElement("td");
  const { id, status, outcome, label } = data.variants[index];
  const changeClass = label === "still failing" ? "known" : label && label !== "new failure" ? "marked" : "";
  const title = [id, status, outcome, label].filter(Boolean).join("\n");
  const className = `${status} ${changeClass} ${index === selected ? "selected" : ""}`;
  const description = outcome && status !== "passed" ? `${status}: ${outcome}` : (outcome ?? status);
  const text = dense ? SYMBOLS[status] : description;
  return createElement("td", {}, createElement("button", { className, title, value: index }, text));
}

/** Splits the axes into row axes and column axes, so that the table has few empty cells. */
function splitAxes(indexes) {
  const names = [...new Set(indexes.flatMap((index) => Object.keys(data.variants[index].axes)))];
  // An axis that depends on the earlier ones, as those from `include` often do, would only add empty cells.
  const axes = [];
  let count = 0;
  for (const name of names) {
    const distinct = new Set(indexes.map((index) => getKey(index, [...axes, name]))).size;
    if (count < indexes.length && (distinct > count || listCombinations(indexes, [name]).length === 1)) axes.push(name);
    count = distinct;
  }
  const maxColumns = indexes.length <= MAX_LABELED_CELLS ? MAX_LABELED_COLUMNS : MAX_COLUMNS;
  let split = axes.length;
  while (split > 0) {
    const columns = listCombinations(indexes, axes.slice(split - 1)).length;
    const isTooWide = split < axes.length && columns * columns > 4 * indexes.length;
    if (columns > maxColumns || isTooWide || (split === 1 && axes.length > 1)) break;
    split--;
  }
  return [axes.slice(0, split), axes.slice(split)];
}

function renderMatrix(allIndexes, indexes) {
  const [rowAxes, columnAxes] = splitAxes(allIndexes);
  const [rows, columns] = [listCombinations(indexes, rowAxes), listCombinations(indexes, columnAxes)];
  const dense = allIndexes.length > MAX_LABELED_CELLS;
  const cells = new Map(indexes.map((index) => [getKey(index, [...rowAxes, ...columnAxes]), index]));
  const head = columnAxes.map((axis, depth) => {
    const headings = columns.map((_, index) => renderHeading(columns, index, depth, "colSpan")).filter(Boolean);
    if (columns.length > 12 && headings.some((cell) => cell.textContent.length > 2 * cell.colSpan)) {
      headings.forEach((cell) => cell.classList.add("upright"));
    }
    const name = createElement("th", { className: "axis across", colSpan: rowAxes.length || 1 }, axis);
    return createElement("tr", {}, name, headings);
  });
  const corner = rowAxes.length || !columnAxes.length ? [] : [createElement("td")];
  head.push(createElement("tr", {}, rowAxes.map((axis) => createElement("th", { className: "axis" }, axis))));
  const body = rows.map((row, index) => {
    const headings = rowAxes.map((_, depth) => renderHeading(rows, index, depth, "rowSpan"));
    const rowCells = columns.map((column) => renderCell(cells.get(JSON.stringify([...row, ...column])), dense));
    return createElement("tr", {}, corner, headings, rowCells);
  });
  const table = createElement("table", { className: dense ? "dense" : "" }, createElement("thead", {}, head));
  table.append(createElement("tbody", {}, body));
  return createElement("div", { className: "scroll" }, table);
}

function createFilter() {
  const tokens = findElement("#search").value.toLowerCase().split(/\s+/).filter((token) => token && token !== "-");
  const statuses = new Set([...document.querySelectorAll("#statuses :checked")].map((box) => box.value));
  const onlyChanged = findElement("#only-changed input").checked;
  // `iterations=64` is not `iterations=640`.
  const hasToken = (text, token) =>
    (token.includes("=") ? [",", "]", " "] : [""]).some((delimiter) => text.includes(token + delimiter));
  return (index) => {
    const variant = data.variants[index];
    const isChanged = variant.changes || (variant.label && variant.label !== "still failing");
    if (!statuses.has(variant.status) || (onlyChanged && !isChanged)) return false;
    variant.text ??= [variant.id, variant.outcome, variant.function, variant.label, ""].join(" ").toLowerCase();
    return tokens.every((token) => hasToken(variant.text, token.replace(/^-/, "")) !== token.startsWith("-"));
  };
}

function renderCases() {
  const matchesFilter = createFilter();
  const getPriority = (index) => {
    const { status, label } = data.variants[index];
    return (label === "new failure") + (status === "failed" || status === "error");
  };
  const cases = data.cases
    .map((item) => ({ ...item, indexes: item.variants.filter(matchesFilter) }))
    .filter(({ indexes }) => indexes.length)
    .map((item) => ({ ...item, priority: item.indexes.reduce((max, index) => Math.max(max, getPriority(index)), 0) }))
    .sort((a, b) => b.priority - a.priority);
  const shownCount = cases.reduce((sum, { indexes }) => sum + indexes.length, 0);
  let remainingCells = MAX_INITIAL_CELLS;
  const nodes = cases.map(({ name, description, variants, indexes, priority }) => {
    const open = shownCount <= MAX_INITIAL_CELLS || (priority > 0 && (remainingCells -= indexes.length) >= 0);
    const chips = Object.keys(data.counts).map((status) => {
      const count = indexes.filter((index) => data.variants[index].status === status).length;
      return count ? renderChip(status, `${formatCount(count)} ${status}`) : null;
    });
    return renderDetails({ className: "case", open }, [createElement("strong", {}, name), ...chips], () => [
      createElement("p", { className: "dim" }, description),
      renderMatrix(variants, indexes),
    ]);
  });
  findElement("#cases").replaceChildren(...nodes);
  findElement("#shown").textContent = `${formatCount(shownCount)} of ${formatCount(data.variants.length)} shown`;
}

document.title = `${data.headline} - harness`;
findElement("h1").textContent = data.headline;
findElement("h1").classList.toggle("regressed", data.regressed);
findElement("#about").textContent = data.about.filter(Boolean).join(" \u00b7 ");
appendPaginated(findElement("#groups"), data.groups, 10, renderGroup);
for (const [title, entries] of Object.entries(data.sections)) {
  const list = appendPaginated(createElement("ul", { className: "entries" }), entries, 5, renderEntry);
  findElement("#sections").append(createElement("h2", {}, title), list);
}
for (const [status, count] of Object.entries(data.counts)) {
  const box = createElement("input", { type: "checkbox", checked: true, value: status });
  const label = createElement("label", { className: `chip ${status}` }, box, `${formatCount(count)} ${status}`);
  findElement("#statuses").append(label);
}
findElement("#only-changed").hidden = findElement("#legend").hidden = !data.compared;
findElement("#filters").oninput = renderCases;
findElement("#filters").onsubmit = (event) => event.preventDefault();
findElement("#cases").onclick = ({ target }) => {
  if (target.matches("td button")) showVariant(Number(target.value));
};
renderCases();
if (data.groups.length) showVariant(data.groups[0].example);
