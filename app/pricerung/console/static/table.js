// A table to search, filter and sort. It holds one page of rows, so any length opens at once.
"use strict";

const PAGE_ROWS = 25;
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function tableCell(cell, column, index, row) {
  let content = cell.text;
  if (cell.badge) content = html("span", { class: `badge ${cell.badge}` }, content);
  if (cell.opens) {
    const label = `${cell.text} ${row.cells[0].text}`;
    const opens = { "data-open": cell.opens, "data-values": JSON.stringify(cell.values) };
    content = html("button", { class: "small quiet", "aria-label": label, ...opens }, content);
  }
  const heads = index === 0;
  return html(heads ? "th" : "td", { class: column.style, scope: heads && "row" }, content);
}

function setUpTable(root) {
  const { columns, rows, sorted_by: firstOrder } = dataOf(root);
  const [search, filters] = [find("input", root), findAll("select", root)];
  const [previous, next] = findAll("[data-turn]", root);
  let page = 0;

  const heads = columns.map((column, index) => {
    const label = column.label
      ? html("button", { onclick: () => sortBy(index) }, column.label)
      : html("span", { class: "unseen" }, "Actions");
    return html("th", { class: column.style, scope: "col" }, label);
  });

  function sortBy(index) {
    const figures = columns[index].style.includes("figure");
    const was = heads[index].getAttribute("aria-sort");
    const descending = was ? was === "ascending" : figures;
    const compare = figures
      ? (a, b) => (a.value ?? -Number.MAX_VALUE) - (b.value ?? -Number.MAX_VALUE)
      : (a, b) => byText(a.text, b.text);
    rows.sort((a, b) => compare(a.cells[index], b.cells[index]) * (descending ? -1 : 1));
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
    show(0);
  }

  function show(pageAsked) {
    page = pageAsked;
    const words = search.value.trim().toLowerCase();
    const kept = rows.filter(
      (row) =>
        filters.every((filter) => !filter.value || row.tags.includes(filter.value)) &&
        (!words ||
          row.cells.some((cell) => !cell.opens && cell.text.toLowerCase().includes(words))),
    );
    const [start, end] = [page * PAGE_ROWS, Math.min((page + 1) * PAGE_ROWS, kept.length)];
    const line = (row) =>
      html(
        "tr",
        {},
        row.cells.map((c, i) => tableCell(c, columns[i], i, row)),
      );
    find("tbody", root).replaceChildren(...kept.slice(start, end).map(line));
    find("[role=status]", root).textContent = kept.length
      ? `${start + 1}–${end} of ${kept.length.toLocaleString("en")}`
      : "No row matches. Clear the search or the filter.";
    previous.hidden = next.hidden = kept.length <= PAGE_ROWS;
    previous.disabled = page === 0;
    next.disabled = end === kept.length;
  }

  find("thead", root).append(html("tr", {}, heads));
  for (const control of [search, ...filters]) control.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(page - 1));
  next.addEventListener("click", () => show(page + 1));
  sortBy(firstOrder);
}

findAll("[data-table]").forEach(setUpTable);
