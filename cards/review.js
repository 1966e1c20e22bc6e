// A person's marks: those that the build applied, overlaid with those made since, which the browser stores.
// A mark is named "drop ID" (its value is true) or "keep ID" (the row's fields, as the person left them).
const LETTERS = "ABCDEFGHIJ";
const STORE = `dataset-builders review ${location.pathname}`;
const built = JSON.parse($("#applied").textContent);
const listed = new Set(built.listed); // in drop.txt, which this page cannot change
const applied = new Map([
  ...built.marks.drop.map((id) => [`drop ${id}`, true]),
  ...Object.entries(built.marks.keep).map(([id, fields]) => [`keep ${id}`, fields]),
]);
const rowsById = new Map(rows.map((row) => [row.data.id, row]));
let pending = new Map(); // null takes back an applied mark
let isSaved = true;
let canStore = true;

function isSame(one, other) {
  const sorted = (value) => JSON.stringify(value ?? null, value && Object.keys(value).sort());
  return sorted(one) === sorted(other);
}

function markOf(name) {
  return (pending.has(name) ? pending.get(name) : applied.get(name)) ?? null;
}

function marks(kind) {
  const names = [...new Set([...applied.keys(), ...pending.keys()])].filter((name) => name.startsWith(kind));
  return names.filter(markOf).map((name) => [name.slice(kind.length + 1), markOf(name)]);
}

function load() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORE));
    if (stored) {
      pending = new Map(stored.pending);
      isSaved = stored.isSaved;
    }
  } catch {
    canStore = false;
  }
}

function store() {
  try {
    localStorage.setItem(STORE, JSON.stringify({ pending: [...pending], isSaved }));
  } catch {
    canStore = false;
  }
}

function setMark(name, value) {
  if (canStore) load(); // another tab may have marked rows
  pending.set(name, value);
  isSaved = false;
  store();
  refresh();
}

// What the marks mean for one row.
function fieldsOf(row) {
  const numbers = Object.entries(JSON.parse(row.data.fields ?? "{}"));
  return Object.fromEntries(numbers.map(([name, number]) => [name, shared.values[number]]));
}

function pendingChanges(row) {
  const wanted = pending.get(`keep ${row.data.id}`);
  const fields = fieldsOf(row);
  return wanted ? Object.keys(fields).filter((name) => JSON.stringify(wanted[name]) !== JSON.stringify(fields[name])) : [];
}

function editsOf(id) {
  const row = rowsById.get(id);
  if (!row) return ["kept"];
  const restored = row.data.reason && row.data.reason !== "dropped" ? ["restored"] : [];
  return [...new Set([...restored, ...row.data.edits.split(" ").filter(Boolean), ...pendingChanges(row)])];
}

function isDropped(id) {
  return listed.has(id) || markOf(`drop ${id}`) !== null;
}

function describe(row) {
  const changes = pendingChanges(row);
  const wanted = markOf(`keep ${row.data.id}`);
  if (listed.has(row.data.id) || listed.has(row.data.group)) return "Listed in drop.txt; take it out there to undo.";
  if (pending.get(`keep ${row.data.id}`) === null && row.data.edits) return "The next build undoes the changes.";
  return changes.map((name) => `New ${name}: ${[wanted[name]].flat().join(" | ")}`).join("\n");
}

// The controls of a row.
function setBox(box, id) {
  box.checked = isDropped(id);
  box.disabled = listed.has(id);
}

function refreshRow(node) {
  const row = rowsById.get(node.dataset.id);
  const { id, group } = row.data;
  const isKept = markOf(`keep ${id}`) !== null;
  setBox($("[name=drop]", node), id);
  setBox($("[name=group]", node), group);
  $("[name=restore]", node).checked = isKept;
  $("[name=undo]", node).hidden = !isKept || row.data.outcome === "rejected";
  const fault = $("form :invalid", node) ? "Nothing is marked while a needed field is empty.\n" : "";
  $(".controls p", node).textContent = fault + describe(row);
  node.classList.toggle("is-dropped", isDropped(id) || isDropped(group));
  node.classList.toggle("is-rekeyed", pendingChanges(row).includes("answer"));
}

function currentFields(row) {
  return pending.get(`keep ${row.data.id}`) ?? fieldsOf(row);
}

function editorFor(row) {
  const fields = structuredClone(currentFields(row));
  const form = document.importNode($("#editor").content.firstElementChild, true);
  for (const select of all("[data-letters-of]", form)) {
    select.append(...fields[select.dataset.lettersOf].map((_, at) => new Option(LETTERS[at])));
  }
  for (const input of all("[name]", form)) {
    input.value = fields[input.name];
    input.oninput = () => (fields[input.name] = input.value);
  }
  for (const slot of all("[data-lettered]", form)) {
    const texts = fields[slot.dataset.lettered];
    texts.forEach((value, at) => {
      const input = element("textarea", { value, required: true, oninput: () => (texts[at] = input.value) });
      slot.append(element("label", {}, `Option ${LETTERS[at]}`, input));
    });
  }
  form.oninput = () => {
    if (form.checkValidity()) setMark(`keep ${row.data.id}`, structuredClone(fields));
    else refresh();
  };
  return form;
}

function openEditor(node, row) {
  node.append(editorFor(row));
  $("form [name]", node).focus();
}

function takeBack(node, id) {
  $("form", node)?.remove();
  setMark(`keep ${id}`, null);
}

function restore(node, row) {
  if (editorFor(row).checkValidity()) return setMark(`keep ${row.data.id}`, currentFields(row));
  if (!$("form", node)) openEditor(node, row); // such as a question with no key
  refresh();
}

hooks.decorate = (node, row) => {
  const { id, group, reason, fields } = row.data;
  $("aside", node).append($("#controls").content.cloneNode(true));
  const control = (name) => $(`.controls [name=${name}]`, node);
  control("group").parentElement.hidden = !group;
  control("restore").parentElement.hidden = !fields || !reason || reason === "dropped";
  control("correct").hidden = !fields;
  control("drop").onchange = (event) => setMark(`drop ${id}`, event.target.checked || null);
  control("group").onchange = (event) => setMark(`drop ${group}`, event.target.checked || null);
  control("restore").onchange = (event) => (event.target.checked ? restore(node, row) : takeBack(node, id));
  control("correct").onclick = () => ($("form", node) ? $("form", node).remove() : openEditor(node, row));
  control("undo").onclick = () => takeBack(node, id);
  refreshRow(node);
};

hooks.isReviewed = ({ data }) => isDropped(data.id) || isDropped(data.group) || markOf(`keep ${data.id}`) !== null;

// The review as a whole.
function entry(kind, id, words) {
  const link = element("a", { href: `#${new URLSearchParams({ search: id })}` }, id);
  const undo = element("button", { onclick: () => setMark(`${kind} ${id}`, null) }, "Undo");
  return element("li", {}, rowsById.has(id) ? link : id, `: ${words} `, undo);
}

function isUnbuilt(name) {
  return !isSame(pending.get(name), applied.get(name));
}

function standing() {
  if (![...pending.keys()].some(isUnbuilt)) return "";
  if (isSaved) return " Saved; the next build applies it.";
  return canStore ? " Not saved yet." : " Not saved yet, and this browser will forget it.";
}

function refresh() {
  const drops = marks("drop");
  const keeps = marks("keep").map(([id]) => [id, editsOf(id)]);
  const restored = keeps.filter(([, edits]) => edits.includes("restored"));
  const corrected = keeps.filter(([, edits]) => edits.some((edit) => edit !== "restored"));
  const inFile = listed.size ? ` ${listed.size} more in drop.txt.` : "";
  $("#review summary").textContent =
    `Your review: ${drops.length} dropped, ${restored.length} restored, ${corrected.length} corrected.${inFile}${standing()}`;
  $("#review ul").replaceChildren(
    ...drops.map(([id]) => entry("drop", id, "dropped")),
    ...keeps.map(([id, edits]) => entry("keep", id, edits.join(", ") || "kept")),
  );
  $("#save").textContent = `Save review (${drops.length + keeps.length})`;
  all("main article").forEach(refreshRow);
}

$("#save").onclick = () => {
  if (canStore) load();
  const review = { drop: marks("drop").map(([id]) => id), keep: Object.fromEntries(marks("keep")) };
  const file = new Blob([JSON.stringify(review, null, 1) + "\n"], { type: "application/json" });
  element("a", { href: URL.createObjectURL(file), download: "review.json" }).click();
  isSaved = true;
  store();
  refresh();
};

for (const change of ["storage", "pageshow"]) {
  addEventListener(change, () => {
    if (canStore) load();
    refresh();
  });
}
addEventListener("beforeunload", (event) => {
  if (!canStore && !isSaved) event.preventDefault();
});

load();
pending = new Map([...pending].filter(([name]) => isUnbuilt(name))); // the rest are in this build
store();
refresh();
