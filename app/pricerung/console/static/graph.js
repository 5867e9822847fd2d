// The causal graph in three columns: prices, sales and factors.
"use strict";

const GRAPH = { top: 30, row: 36, nodeHeight: 27, letterWidth: 6.9 };
const SIGNS = new Map([
  [1, "more"],
  [-1, "less"],
  [0, "varies"],
]);
const COLUMN_OF = { price: 0, units: 1, factor: 2, mediator: 2, result: 2 };

/** The columns' places, in pixels, so that text keeps its size at any width. */
function columnsFor(width) {
  const nodeWidth = Math.min(220, 0.23 * width);
  const last = width - nodeWidth - 60;
  return { nodeWidth, x: [2, 0.52 * last, last] };
}

/** Mediators take the top rows, so that edges from prices reach them over the sales. */
function placeNodes(nodes, columns) {
  const mediators = nodes.filter((node) => node.kind === "mediator");
  const stacks = [0, 1, 2].map((column) =>
    nodes.filter((node) => COLUMN_OF[node.kind] === column && node.kind !== "mediator"),
  );
  const rows = Math.max(...stacks.map((stack) => stack.length));
  const placed = nodes.map((node) => {
    const column = COLUMN_OF[node.kind];
    const stack = stacks[column];
    const row = mediators.includes(node)
      ? mediators.indexOf(node) + 0.5
      : mediators.length + ((stack.indexOf(node) + 0.5) * rows) / stack.length;
    return [node.id, { ...node, column, x: columns.x[column], y: GRAPH.top + row * GRAPH.row }];
  });
  return { places: new Map(placed), height: GRAPH.top + (mediators.length + rows) * GRAPH.row };
}

function edgePath(from, to, columns) {
  const [fromRight, toRight] = [from.x + columns.nodeWidth, to.x + columns.nodeWidth];
  // Arrowheads fan out a little by where they come from, so that they do not pile up.
  const y = to.y + 8 * Math.tanh((from.y - to.y) / 90);
  const curve = (x1, x2) =>
    `M${x1} ${from.y}C${(x1 + x2) / 2} ${from.y} ${(x1 + x2) / 2} ${y} ${x2} ${y}`;
  if (from.column === to.column) {
    const bulge = fromRight + Math.min(70, 34 + Math.abs(from.y - to.y) / 8);
    return `M${fromRight} ${from.y}C${bulge} ${from.y} ${bulge} ${y} ${toRight + 7} ${y}`;
  }
  if (from.column > to.column) return curve(from.x, toRight + 7);
  return `${curve(fromRight, columns.x[from.column + 1] - 7)}H${to.x - 7}`;
}

const nodeLabel = (node) =>
  ({ price: `Price of ${node.name}`, units: `Sales of ${node.name}` })[node.kind] ?? node.label;

/** `choose` is called with the product whose node is clicked. */
function drawGraph(root, nodes, edges, chosen, choose) {
  const columns = columnsFor(root.clientWidth);
  const { places, height } = placeNodes(nodes, columns);
  const paths = edges.map((edge) => {
    const [from, to, sign] = [
      places.get(edge.source),
      places.get(edge.target),
      SIGNS.get(edge.sign),
    ];
    const width = 1 + 0.8 * Math.min(edge.strength, 2.5);
    const aside = from.column === 2 && to.column === 1 && to.name !== chosen ? "aside" : "";
    const look = {
      class: `edge ${sign} ${aside}`,
      style: `stroke-width:${width}`,
      "marker-end": `url(#${sign})`,
    };
    const words = `${nodeLabel(from)} ${["lowers", "moves", "raises"][edge.sign + 1]}: ${nodeLabel(to)}`;
    return svg("path", { d: edgePath(from, to, columns), ...look }, svg("title", {}, words));
  });
  const light = (id) =>
    edges.forEach((edge, i) =>
      paths[i].classList.toggle("faded", !!id && edge.source !== id && edge.target !== id),
    );

  const boxes = [...places.values()].map((node) => {
    const isProduct = node.column < 2;
    const pick = () => isProduct && choose(node.name);
    const attributes = {
      class: `${node.kind} ${isProduct && node.name === chosen ? "chosen" : ""}`,
      "data-node": node.id,
      role: isProduct ? "button" : "img",
      tabindex: node.kind === "units" ? 0 : null,
      "aria-label": nodeLabel(node),
      onclick: pick,
      onkeydown: (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), pick()),
      onmouseenter: () => light(node.id),
      onmouseleave: () => light(null),
    };
    const box = {
      x: node.x,
      y: node.y - GRAPH.nodeHeight / 2,
      width: columns.nodeWidth,
      height: GRAPH.nodeHeight,
    };
    const name = svg(
      "text",
      { x: node.x + columns.nodeWidth / 2, y: node.y + 4.5, "text-anchor": "middle" },
      shorten(node.label, Math.floor(columns.nodeWidth / GRAPH.letterWidth)),
    );
    return svg(
      "g",
      attributes,
      svg("title", {}, nodeLabel(node)),
      svg("rect", { ...box, rx: node.column === 2 ? 12.5 : 6 }),
      name,
    );
  });

  const arrow = {
    viewBox: "0 0 8 7",
    refX: 1,
    refY: 3.5,
    markerWidth: 8,
    markerHeight: 7,
    markerUnits: "userSpaceOnUse",
    orient: "auto",
  };
  const markers = [...SIGNS.values()].map((id) =>
    svg("marker", { id, class: id, ...arrow }, svg("path", { d: "M0 0L8 3.5L0 7z" })),
  );
  const titles = ["Prices", "Sales", "Factors"].map((title, column) =>
    svg(
      "text",
      {
        class: "title",
        x: columns.x[column] + columns.nodeWidth / 2,
        y: 14,
        "text-anchor": "middle",
      },
      title,
    ),
  );
  const focused = root.contains(document.activeElement) && document.activeElement.dataset.node;
  root.setAttribute("viewBox", `0 0 ${root.clientWidth} ${height}`);
  root.replaceChildren(...markers, ...titles, ...paths, ...boxes);
  boxes.find((box) => box.dataset.node === focused)?.focus();
}
