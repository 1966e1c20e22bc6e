// Lists, filters and searches the rows. The state of the controls is kept in the address, so Back and reload agree.
const PAGE = 50;
const $ = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const shared = JSON.parse($("#shared").textContent);
const controls = all("#filters select, #filters input, nav select, nav input");
const rows = [...$("#rows").content.children].map((node) => ({ node, data: node.dataset }));
// review.js replaces these on the page that can be marked.
const hooks = { isReviewed: (row) => row.data.edits !== "" || row.data.reason === "dropped", decorate() {} };
let found = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function messagesUpTo(last) {
  const messages = [];
  for (let at = last; at !== null; at = shared.messages[at][0]) {
    const [, role, text] = shared.messages[at];
    messages.push({ role, text });
  }
  return messages.reverse();
}

// A copy of the row, with what it shares with others filled in.
function filled(row) {
  const node = document.importNode(row.node, true);
  for (const slot of all("[data-text]", node)) slot.textContent = shared.values[slot.dataset.text];
  for (const slot of all("[data-html]", node)) slot.innerHTML = shared.values[slot.dataset.html];
  for (const slot of all("[data-history]", node)) {
    for (const { role, text } of messagesUpTo(Number(slot.dataset.history))) {
      slot.append(element("p", { className: "message" }, element("b", {}, role), " ", shared.values[text]));
    }
  }
  return node;
}

// Searching. A formula is found by its LaTeX and by what it shows.
const sharedTexts = new Map();

function searchable(node) {
  return [node.textContent, ...all("[data-tex]", node).map((formula) => formula.dataset.tex)].join("\n").toLowerCase();
}

function sharedText(number, isHtml) {
  if (!sharedTexts.has(number)) {
    const value = shared.values[number];
    sharedTexts.set(number, isHtml ? searchable(element("div", { innerHTML: value })) : value.toLowerCase());
  }
  return sharedTexts.get(number);
}

function textsOf(row) {
  if (row.texts) return row.texts;
  const histories = all("[data-history]", row.node).flatMap((slot) => messagesUpTo(Number(slot.dataset.history)));
  row.texts = [
    searchable(row.node),
    ...all("[data-text]", row.node).map((slot) => sharedText(Number(slot.dataset.text), false)),
    ...all("[data-html]", row.node).map((slot) => sharedText(Number(slot.dataset.html), true)),
    ...histories.map((message) => sharedText(message.text, false)),
  ];
  return row.texts;
}

function searchWords() {
  return $("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
}

function highlight(node, words) {
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.join("|")})`, "i");
  const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    if (text.parentElement.closest("[data-tex]") || !pattern.test(text.data)) continue;
    const pieces = text.data.split(pattern); // every second piece is a hit
    text.replaceWith(...pieces.map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece)));
  }
  for (const formula of all("[data-tex]", node)) {
    formula.classList.toggle("hit", pattern.test(formula.dataset.tex) || pattern.test(formula.textContent));
  }
  for (const folded of all("details", node)) folded.open = Boolean($("summary ~ * :is(mark, .hit)", folded));
}

// Filtering.
function passes(row, control) {
  const { facet, least, most } = control.dataset;
  if (control.value === "") return true;
  if (facet) return row.data[facet] === control.value;
  if (least) return Number(row.data[least]) >= Number(control.value);
  if (most) return Number(row.data[most]) <= Number(control.value);
  if (control.id === "search") return searchWords().every((word) => textsOf(row).some((text) => text.includes(word)));
  if (control.value === "reviewed") return hooks.isReviewed(row);
  return row.data.outcome === control.value || row.data.reason === control.value;
}

// A facet offers the values that the rows have, within the choice made in the facet above it.
function offer(select, wanted) {
  const above = document.getElementById(select.dataset.within);
  const within = rows.filter((row) => !above || passes(row, above));
  const values = [...new Set(within.map((row) => row.data[select.dataset.facet]).filter(Boolean))];
  values.sort((one, other) => one.localeCompare(other, undefined, { numeric: true }));
  select.replaceChildren(select.options[0], ...values.map((value) => new Option(value, value)));
  select.value = values.includes(wanted) ? wanted : "";
  select.hidden = values.length === 0;
}

function showMore(count) {
  const words = searchWords();
  const shown = $("main").children.length;
  const nodes = found.slice(shown, shown + count).map((row) => {
    const node = filled(row);
    if (words.length) highlight(node, words);
    hooks.decorate(node, row);
    return node;
  });
  $("main").append(...nodes);
  $("#more").hidden = $("main").children.length >= found.length;
  return nodes;
}

function list(count) {
  found = rows.filter((row) => controls.every((control) => passes(row, control)));
  $("#count").textContent = `${found.length} of ${rows.length} rows`;
  $("main").replaceChildren();
  showMore(count);
}

function writeAddress() {
  const state = new URLSearchParams(controls.filter((it) => it.value).map((it) => [it.id, it.value]));
  if ($("main").children.length > PAGE) state.set("shown", $("main").children.length);
  history.replaceState(null, "", `#${state}`);
}

function readAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    const wanted = state.get(control.id) ?? "";
    if (control.dataset.facet) offer(control, wanted);
    else control.value = wanted;
    if (control.selectedIndex === -1) control.value = "";
  }
  list(Number(state.get("shown")) || PAGE);
}

function filtersChanged() {
  for (const select of all("[data-within]")) offer(select, select.value);
  list(PAGE);
  writeAddress();
  const top = $("#top").getBoundingClientRect().top;
  if (top < 0) scrollBy(0, top);
}

function start() {
  for (const control of controls) control.oninput = filtersChanged;
  $("#more").onclick = () => {
    showMore(PAGE)[0].focus(); // so that Tab goes on through the new rows
    writeAddress();
  };
  addEventListener("hashchange", readAddress);
  readAddress();
}
