// The form of an optimization's options. Rules are built from the API's own schema, so a new
// kind of rule appears here by itself. Each editor is {node, read}; `read` gives its value.
"use strict";

const SUGGESTIONS = { product: "products", other: "products", category: "categories" };
const SCOPE = ["products", "category"];
const isEmpty = (value) =>
  value == null || (typeof value === "object" && !Object.keys(value).length);

function fieldEditor(name, schema, required, value) {
  const kind = schema.anyOf?.[0] ?? schema;
  const hint = schema.description?.replaceAll("`", "");
  if (kind.items?.$ref) return { read: () => value }; // too deep for a form, and kept as it is
  if (kind.type === "array" || kind.type === "object")
    return picker(inWords(name), hint, "products", value, kind.type === "object" && {});
  const number = kind.type !== "string" && {
    type: "number",
    step: kind.type === "integer" ? 1 : "any",
  };
  const input = html("input", { ...number, value, required, list: SUGGESTIONS[name] });
  return {
    node: html("label", {}, inWords(name), input, html("span", { class: "hint" }, hint)),
    read: () => inputValue(input),
  };
}

function ruleEditor(schema, rule) {
  // A rule that needs no field, such as a lock, is mostly about its scope, which then comes first.
  const order = schema.required.length > 1 ? 1 : -1;
  const names = Object.keys(schema.properties)
    .filter((name) => name !== "type")
    .sort((a, b) => order * (SCOPE.includes(a) - SCOPE.includes(b)));
  const editors = new Map(
    names.map((name) => [
      name,
      fieldEditor(name, schema.properties[name], schema.required.includes(name), rule[name]),
    ]),
  );
  // What every rule has is folded away. So is the scope, where the rule has fields that it needs.
  const scope = schema.required.length > 1 && !rule.products && !rule.category ? SCOPE : [];
  const isRare = (name) => ["name", "priority", ...scope].includes(name);
  const fields = (rare) =>
    html(
      "div",
      { class: "fields" },
      names.filter((name) => isRare(name) === rare).map((name) => editors.get(name).node),
    );
  const remove = html(
    "button",
    { type: "button", class: "small quiet", onclick: () => node.remove() },
    "Remove",
  );
  const title = html(
    "div",
    {},
    html("h3", {}, inWords(rule.type)),
    html("p", { class: "hint" }, schema.description?.replaceAll("`", "")),
  );
  const more = html(
    "details",
    { open: Boolean(rule.name || rule.priority) },
    html("summary", {}, "More"),
    fields(true),
  );
  const node = html(
    "fieldset",
    { class: "stack", "aria-label": inWords(rule.type) },
    html("div", { class: "spread" }, title, remove),
    fields(false),
    more,
  );
  return {
    node,
    read: () => ({
      type: rule.type,
      ...Object.fromEntries([...editors].map(([name, e]) => [name, e.read()])),
    }),
  };
}

function rulesEditor(root, { $defs: definitions, oneOf }, rules) {
  const [box, kinds] = [find("[data-rules]", root), find("[aria-label='Kind of rule']", root)];
  const schemas = oneOf.map((kind) => definitions[kind.$ref.split("/").pop()]);
  const types = schemas.map((schema) => schema.properties.type.const);
  const schemaOf = (type) => schemas[types.indexOf(type)];
  const editors = [];
  function add(rule) {
    editors.push(ruleEditor(schemaOf(rule.type), rule));
    return box.appendChild(editors.at(-1).node);
  }
  const offered = types.filter(
    (type) => !Object.values(schemaOf(type).properties).some((field) => field.items?.$ref),
  );
  kinds.append(...offered.map((type) => html("option", { value: type }, inWords(type))));
  find("[data-add-rule]", root).addEventListener("click", () =>
    find("input", add({ type: kinds.value })).focus(),
  );
  rules.forEach(add);
  return {
    read: () => editors.filter((editor) => editor.node.isConnected).map((editor) => editor.read()),
  };
}

function setUpOptions(root) {
  const { options, rule_schema: ruleSchema, costs, promotions, names } = dataOf(root);
  for (const [id, list] of Object.entries(names))
    root.append(
      html(
        "datalist",
        { id },
        list.map((value) => html("option", { value })),
      ),
    );

  /** Each editor takes its option out of `options`. What is left is shown as JSON. */
  function take(path) {
    const [first, second] = path.split(".");
    const [owner, key] = second ? [options[first] ?? {}, second] : [options, first];
    const value = owner[key];
    delete owner[key];
    if (second && isEmpty(owner)) delete options[first];
    return value;
  }
  const editors = new Map();
  for (const input of findAll("[data-option]", root)) {
    const value = take(input.dataset.option) ?? "";
    input.value =
      input.dataset.as === "percent" && value !== ""
        ? +(100 * value).toPrecision(12)
        : [value].flat().join(" ");
    editors.set(input.dataset.option, { read: () => inputValue(input) });
  }
  editors.set("rules", rulesEditor(root, ruleSchema, take("rules") ?? []));
  function place(box, path, editor) {
    editors.set(path, editor);
    find(box, root).prepend(editor.node);
  }
  const inPlace = "In place of those in the data.";
  const newCosts = picker("New costs", inPlace, "products", take("costs"), costs);
  const prices = picker("Current prices", inPlace, "products", take("current_prices"), {});
  place("[data-pickers]", "costs", newCosts);
  place("[data-others]", "current_prices", prices);
  if (names.stores.length !== 1 && Object.values(options.zones ?? {}).every(Array.isArray))
    place("[data-pickers]", "zones", zonesEditor(take("zones") ?? {}, names.stores));
  const plans = find("[data-promotions]", root);
  if (plans) {
    const factors = new Map(Object.entries(take("horizon.factors") ?? {}));
    const planned = promotions.map((p) => [p.name, promotionEditor(p, factors.get(p.name))]);
    plans.append(...planned.map(([, editor]) => editor.node));
    for (const { name } of promotions) if (factors.delete(name)) plans.parentElement.open = true;
    if (factors.size) setPath(options, "horizon.factors", Object.fromEntries(factors));
    editors.set("horizon.factors", {
      read: (typed) => ({
        ...typed.horizon?.factors,
        ...Object.fromEntries(planned.map(([n, e]) => [n, e.read()]).filter(([, v]) => v != null)),
      }),
    });
  }
  const others = find("textarea", root);
  others.value = isEmpty(options) ? "" : JSON.stringify(options);
  // What is carried over from an earlier list must be seen.
  others.closest("details").open = Boolean(others.value || find("[data-others] .chip", root));

  collectors.push((form, body) => {
    if (!form.contains(root)) return;
    const chosen = otherOptions(others.value);
    for (const [path, editor] of editors)
      if (!isEmpty(editor.read(chosen))) setPath(chosen, path, editor.read(chosen));
    Object.assign(body, root.dataset.options ? { [root.dataset.options]: chosen } : chosen);
  });
}

function otherOptions(text) {
  try {
    return { ...JSON.parse(text.trim() || "{}") };
  } catch (error) {
    throw new Error(`The other options are not JSON: ${error.message}`);
  }
}

findAll("[data-options]").forEach(setUpOptions);
