// The model's views. All follow one chosen product.
"use strict";

const MOST_PRODUCTS = 16; // that the graph and the heat map can show and stay readable

/** The edges into a product's sales and out of its price, and those by way of a mediator. */
function edgesAround(model, product) {
  const [price, units] = [`price:${product}`, `units:${product}`];
  const near = model.edges.filter(
    (e) => e.target === units || e.source === price || e.source === units,
  );
  const factors = new Set(near.map((edge) => edge.source).filter((id) => id.startsWith("factor:")));
  const around = [
    ...near,
    ...model.edges.filter((e) => factors.has(e.target) && e.source !== price),
  ];
  const isLink = (edge) => !edge.source.startsWith("factor:");
  const links = around.filter(isLink).sort((a, b) => b.strength - a.strength);
  return {
    edges: [...links.slice(0, MOST_PRODUCTS + 8), ...around.filter((edge) => !isLink(edge))],
    leftOut: links.length - MOST_PRODUCTS - 8,
  };
}

function showGraph(model, product, whole, choose) {
  const { edges, leftOut } = whole
    ? { edges: model.edges, leftOut: 0 }
    : edgesAround(model, product);
  const ids = new Set([
    `price:${product}`,
    `units:${product}`,
    ...edges.flatMap((e) => [e.source, e.target]),
  ]);
  const nodes = model.nodes.filter((node) => ids.has(node.id) || (whole && node.kind !== "result"));
  drawGraph(find(".graph"), nodes, edges, product, choose);
  find("#left-out").textContent = leftOut > 0 ? `${leftOut} weaker links are not drawn.` : "";
}

/** Every product of a small model; of a large one, this product and its strongest neighbours. */
function neighbourhood(model, product) {
  const { names } = model;
  if (names.length <= MOST_PRODUCTS) return names;
  const pairs = model.elasticities.filter((e) => e.product === product || e.price_of === product);
  pairs.sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const linked = pairs.flatMap((e) => [e.product, e.price_of]);
  const nextOnShelf = names.slice(Math.max(0, names.indexOf(product) - 2)).slice(0, 6);
  return [...new Set([product, ...linked, ...nextOnShelf])].slice(0, MOST_PRODUCTS);
}

function showHeatMap(model, product) {
  const names = neighbourhood(model, product);
  const grid = () => names.map(() => names.map(() => null));
  const [z, text, hovertext] = [grid(), grid(), grid()];
  const at = new Map(names.map((name, index) => [name, index]));
  for (const e of model.elasticities.filter((e) => at.has(e.product) && at.has(e.price_of))) {
    const [row, column] = [at.get(e.product), at.get(e.price_of)];
    // The root keeps cross effects visible beside the much larger own effects.
    z[row][column] = Math.sign(e.value) * Math.sqrt(Math.abs(e.value));
    text[row][column] = e.text;
    hovertext[row][column] =
      `1% on the price of ${plain(e.price_of)}<br>moves sales of ${plain(e.product)} by ${e.text}%<br>90% interval: ${e.interval}`;
  }
  const labels = names.map((name) =>
    name === product ? `<b>${plain(shorten(name, 24))}</b>` : plain(shorten(name, 24)),
  );
  const ticks = { tickvals: [...at.values()], ticktext: labels, showgrid: false, fixedrange: true };
  const gaps = { xgap: 3, ygap: 3, type: "heatmap", showscale: false };
  const blanks = {
    ...gaps,
    z: names.map(() => names.map(() => 0)),
    hoverinfo: "skip",
    colorscale: [
      [0, "#f5f6f2"],
      [1, "#f5f6f2"],
    ],
  };
  const cells = {
    ...gaps,
    z,
    hovertext,
    zmin: -1.8,
    zmax: 1.8,
    hoverinfo: "text",
    hoverongaps: false,
    text: text.map((row) => row.map((cell) => cell ?? "")),
    texttemplate: "%{text}",
    textfont: { size: 11, color: colour("ink") },
    colorscale: [
      [0, "#6f9fe6"],
      [0.5, "#fff"],
      [1, "#ec8076"],
    ],
  };
  const height = 170 + 30 * names.length;
  Object.assign(find("#heat-map").style, {
    height: `${height}px`,
    maxWidth: `${240 + 90 * names.length}px`,
  });
  return plot(find("#heat-map"), [blanks, cells], {
    height,
    width: find("#heat-map").clientWidth,
    hovermode: "closest",
    xaxis: axis("Price of", { ...ticks, tickangle: -35 }),
    yaxis: axis("Sales of", { ...ticks, autorange: "reversed" }),
  });
}

function showCurve(node, curve, field, title) {
  const [prices, column] = [
    curve.points.map((p) => p.price),
    (name) => curve.points.map((p) => p[name]),
  ];
  node.parentElement.hidden = curve.points[0][field] === null;
  if (node.parentElement.hidden) return;
  const high = line("High", prices, column(`${field}_high`), { width: 0 });
  const low = {
    ...line("Low", prices, column(`${field}_low`), { width: 0 }),
    fill: "tonexty",
    fillcolor: "#0d6b5322",
  };
  const now = { x0: curve.current_price, x1: curve.current_price, y0: 0, y1: 1, yref: "paper" };
  plot(node, [high, low, line(title, prices, column(field), { width: 2.5 })], {
    margin: { l: 10, r: 24, t: 28, b: 10 },
    xaxis: axis("Price", { hoverformat: ",.2f", tickformat: prices[0] < 100 ? ".2f" : "," }),
    yaxis: axis(title),
    shapes: [{ type: "line", ...now, line: { color: colour("soft"), width: 1, dash: "dot" } }],
    annotations: [
      {
        x: curve.current_price,
        y: 1,
        yref: "paper",
        yanchor: "bottom",
        text: "now",
        showarrow: false,
      },
    ],
  });
}

/** A line may break between terms, but not inside one. */
const formula = (text) =>
  html(
    "p",
    { class: "formula" },
    text.split(/ (?=[+−] )/).map((term) => html("span", {}, `${term} `)),
  );

/** The report carries its curves; the console asks for each as it is needed. */
async function curveOf(model, product) {
  const known = model.curves.find((curve) => curve.product === product);
  if (known || !model.curve_url) return known;
  const reply = await fetch(`${model.curve_url}?${new URLSearchParams({ product })}`).catch(
    () => null,
  );
  return reply?.ok ? reply.json() : undefined;
}

/** The model as far as it concerns this product. A large one comes a product at a time. */
async function around(model, product) {
  if (model.products.some((p) => p.name === product)) return model;
  return { ...model, ...(await call(`${model.url}?${new URLSearchParams({ product })}`)) };
}

function setUpModel(root) {
  let model = dataOf(root);
  const [chooser, whole] = [find("#product"), find("#whole-graph")];
  fill(
    chooser,
    {},
    model.names.map((name) => html("option", { value: name }, shorten(name, 60))),
  );
  whole.checked = model.names.length <= MOST_PRODUCTS;
  whole.parentElement.hidden = model.names.length > 60;

  async function choose(name) {
    if (!model.names.includes(name)) return; // a node that is no longer on sale
    chooser.value = name;
    loadPlotly();
    const part = await around(model, name).catch((error) => {
      find("#problem").textContent = error.message;
    });
    if (!part || chooser.value !== name) return;
    model = part;
    const [product, asked] = [model.products.find((p) => p.name === name), curveOf(model, name)];
    find("#product-facts").textContent = product.facts;
    find("#product-note").textContent = product.note;
    find("#product-note").hidden = !product.note;
    find("#formulas").replaceChildren(...product.formulas.map(formula));
    showGraph(model, name, whole.checked, choose);
    showHeatMap(model, name);
    const curve = await asked;
    if (chooser.value !== name) return;
    [find("#curves").hidden, find("#no-curves").hidden] = [!curve, !!curve];
    if (!curve) return;
    showCurve(find("#demand-curve"), curve, "units", "Units");
    showCurve(find("#profit-curve"), curve, "profit", "Profit");
  }

  for (const control of [chooser, whole])
    control.addEventListener("change", () => choose(chooser.value));
  window.addEventListener("resize", () => {
    showGraph(model, chooser.value, whole.checked, choose);
    showHeatMap(model, chooser.value);
  });
  choose(model.names[0]);
}

findAll("[data-model]").forEach(setUpModel);
