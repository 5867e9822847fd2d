// Charts, on plotly. It is 5 MB, so a page fetches it only once it has something to draw.
"use strict";

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** plotly reads a little HTML in labels, and names come from users. */
const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

let plotlyLoading;
function loadPlotly() {
  plotlyLoading ??= new Promise((loaded) => {
    if (window.Plotly) loaded();
    else
      document.head.append(html("script", { src: document.body.dataset.plotly, onload: loaded }));
  });
  return plotlyLoading;
}

function axis(title, more = {}) {
  const lines = { gridcolor: "#eef0ec", linecolor: colour("line"), zeroline: false };
  return {
    title: { text: title, standoff: 10 },
    automargin: true,
    separatethousands: true,
    ...lines,
    ...more,
  };
}

async function plot(node, traces, layout) {
  await loadPlotly();
  const font = { family: getComputedStyle(node).fontFamily, size: 12, color: colour("soft") };
  const usual = {
    font,
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "x unified",
    hoverlabel: { bgcolor: "#fff", bordercolor: colour("line"), font: { color: colour("ink") } },
  };
  await Plotly.react(
    node,
    traces,
    { ...usual, ...layout },
    { displayModeBar: false, responsive: true },
  );
}

function line(name, x, y, style = {}) {
  const stroke = { color: colour("brand"), width: 2, ...style };
  const mode = x.length > 1 ? "lines" : "markers";
  return { name, x, y, mode, line: stroke, hovertemplate: "%{y:,.2~f}" };
}

const timeAxis = (dates) => axis(typeof dates[0] === "number" ? "Period" : "", { showgrid: false });

const CHARTS = {
  backtest(node, points) {
    const [dates, column] = [points.map((p) => p.date), (name) => points.map((p) => p[name])];
    const traces = [
      line("Actual", dates, column("actual"), { color: colour("ink"), width: 1.3 }),
      line("Forecast", dates, column("forecast"), { dash: "6px,2px" }),
      line("Naive", dates, column("naive"), { color: colour("edge"), width: 1.2, dash: "dot" }),
    ];
    return plot(node, traces, { showlegend: true, xaxis: timeAxis(dates), yaxis: axis("Units") });
  },

  frontier(node, points) {
    const [revenue, profit] = [points.map((p) => p.revenue), points.map((p) => p.profit)];
    const trace = { ...line("Profit", revenue, profit), mode: "lines+markers" };
    return plot(node, [trace], { xaxis: axis("Revenue"), yaxis: axis("Profit") });
  },

  history(node, series) {
    const dates = series.date;
    const traces = [
      line("Regular price", dates, series.regular_price, {
        color: colour("ink"),
        width: 1.6,
        shape: "hvh",
      }),
      line("Shelf price", dates, series.price, {
        color: colour("plum"),
        width: 1.2,
        shape: "hvh",
        dash: "dot",
      }),
      {
        ...line("Units", dates, series.units, { width: 1 }),
        yaxis: "y2",
        fill: "tozeroy",
        fillcolor: "#0d6b5322",
      },
    ];
    return plot(node, traces, {
      showlegend: true,
      hoversubplots: "axis",
      xaxis: { ...timeAxis(dates), anchor: "y2" },
      yaxis: axis("Price", { domain: [0.58, 1] }),
      yaxis2: axis("Units", { domain: [0, 0.52] }),
    });
  },
};

for (const node of findAll("[data-chart]"))
  CHARTS[node.dataset.chart](find(".chart", node), dataOf(node));
