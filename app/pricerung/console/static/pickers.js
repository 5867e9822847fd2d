// Editors of products and stores for rules.js. Each is {node, read}; `read` gives its value.
"use strict";

const quietButton = (words, onclick, label) =>
  html("button", { type: "button", class: "small quiet", "aria-label": label, onclick }, words);

function onEnter(input, act) {
  // Enter would otherwise send a form that is half filled in.
  input.addEventListener("keydown", (e) => e.key === "Enter" && (e.preventDefault(), act()));
}

const namesIn = (list) => findAll(`#${list} option`).map((option) => option.value);

/** What was typed: a name, a part of only one name, or several names with commas between. */
function namesMeant(text, list) {
  const known = namesIn(list);
  if (known.includes(text)) return [text];
  const parts = text.split(",").map((part) => part.trim());
  if (parts.every((part) => known.includes(part))) return parts;
  const like = known.filter((name) => name.toLowerCase().includes(text.toLowerCase()));
  // A mistyped code must be refused, not taken for a longer one.
  return like.length === 1 && !/^\d+$/.test(text) ? like : [text];
}

/**
 * Picks names from the datalist `list`, and reads as a list of them. With `numbers`, each name's
 * number as it is now, it asks for a number a name and reads as an object. `kind` has further
 * attributes of those inputs.
 */
function picker(label, hint, list, chosen, numbers, kind = { type: "number", step: "any" }) {
  const chips = new Map();
  let known;
  const placeholder = `Type a name, or paste ${numbers ? "two columns" : "a column"}`;
  const search = html("input", { list, "aria-label": label, placeholder });
  const box = html("div", { class: "row picker" }, search);

  function numberInput(name) {
    const placeholder = Object.hasOwn(numbers, name) && `now ${numbers[name]}`;
    const about = { placeholder, "aria-label": `${label}: ${name}` };
    const input = html("input", { ...kind, required: "", ...about });
    onEnter(input, () => search.focus());
    return input;
  }
  function add(name, value) {
    if (!chips.has(name)) {
      const remove = () => (chips.delete(name), chip.remove(), search.focus());
      chips.set(name, numbers ? numberInput(name) : null);
      const button = quietButton("×", remove, `Remove ${name}`);
      known ??= new Set(namesIn(list));
      const doubt = known.size && !known.has(name) ? html("strong", {}, "unknown") : null;
      const chip = html("span", { class: "chip" }, name, doubt, chips.get(name), button);
      search.before(chip);
    }
    if (numbers && value !== undefined) chips.get(name).value = [value].flat().join(" ");
    return chips.get(name);
  }
  function take() {
    const text = search.value;
    search.value = "";
    if (text.trim())
      namesMeant(text, list)
        .map((name) => add(name))[0]
        ?.focus();
  }
  function paste(event) {
    const text = event.clipboardData.getData("text");
    if (!/[\t\n]/.test(text)) return;
    event.preventDefault();
    for (const row of text.split("\n").filter((row) => row.trim()))
      add(...row.split("\t").map((cell) => cell.trim()));
  }
  search.addEventListener("change", take);
  search.addEventListener("paste", paste);
  onEnter(search, take);
  if (numbers) for (const [name, value] of Object.entries(chosen ?? {})) add(name, value);
  else for (const name of chosen ?? []) add(name);

  function read() {
    if (!chips.size) return undefined;
    return numbers
      ? Object.fromEntries([...chips].map(([name, input]) => [name, inputValue(input)]))
      : [...chips.keys()];
  }
  const note = hint && html("span", { class: "hint" }, hint);
  return { node: html("div", { class: "field wide" }, label, box, note), read, add };
}

const BY_PERIOD = {
  "data-as": "by_period",
  pattern: "[0-9. ]*",
  title: "A number, or one for each period with spaces between them",
};

/** A promotion's value, or its values by period: for the whole shop, or for some products. */
function promotionEditor({ name, per_product: perProduct }, given) {
  const byProduct = given === undefined ? perProduct : given.constructor === Object;
  if (byProduct)
    return picker(`Promotion “${name}”`, null, "products", given, {}, { ...BY_PERIOD, value: 1 });
  const input = html("input", { ...BY_PERIOD, value: [given ?? []].flat().join(" ") });
  return {
    node: html("label", {}, `Promotion “${name}”, for all products`, input),
    read: () => inputValue(input),
  };
}

/** One list for all stores, a list for each, or zones by name. */
function zonesEditor(zones, stores) {
  const given = Object.entries(zones);
  const eachAlone =
    given.length === stores.length &&
    given.every(([name, of]) => of.length === 1 && of[0] === name);
  const kinds = [
    ["all", "One price list for all stores"],
    ["each", "A price list for each store"],
    ["named", "Zones that I name"],
  ].filter(([kind]) => kind !== "each" || stores.length);
  const choices = kinds.map(([value, words]) => html("option", { value }, words));
  const kind = html("select", { "aria-label": "Zones", onchange: show }, choices);
  const more = html(
    "div",
    {},
    quietButton("Add a zone", () => addZone().focus()),
  );
  const named = html("fieldset", { class: "stack" }, more);
  const rows = new Set();

  function addZone(name, members) {
    const title = html("input", { value: name, required: "", "aria-label": "Name of the zone" });
    title.placeholder = "Name of the zone";
    const row = { title, stores: picker("Stores", null, "stores", members) };
    function addRest() {
      const taken = new Set([...rows].flatMap((other) => other.stores.read() ?? []));
      for (const store of stores) if (!taken.has(store)) row.stores.add(store);
    }
    const rest = stores.length ? quietButton("Add all other stores", addRest) : null;
    const remove = quietButton("Remove the zone", () => (rows.delete(row), node.remove()));
    const head = html("div", { class: "row" }, title, rest, remove);
    const node = html("div", { class: "field" }, head, row.stores.node);
    onEnter(title, () => find("[list]", node).focus());
    rows.add(row);
    more.before(node);
    return title;
  }
  function show() {
    named.hidden = named.disabled = kind.value !== "named";
    if (!named.hidden && !rows.size) addZone();
  }
  kind.value = !given.length ? "all" : eachAlone ? "each" : "named";
  if (kind.value === "named") for (const zone of given) addZone(...zone);
  show();

  function read() {
    if (kind.value === "all") return undefined;
    if (kind.value === "each") return Object.fromEntries(stores.map((store) => [store, [store]]));
    const byName = new Map();
    for (const { title, stores: members } of rows) {
      if (!members.read()) throw new Error(`The zone ${title.value} has no store.`);
      byName.set(title.value, [...(byName.get(title.value) ?? []), ...members.read()]);
    }
    return Object.fromEntries(byName);
  }
  return { node: html("div", { class: "field" }, "Zones", kind, named), read };
}
