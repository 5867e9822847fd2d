// A table to search, filter and sort. It holds one page of rows, so any length opens at once.
"use strict";

const PAGE_ROWS = 25;
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function takeBackButton({ product, zone }) {
  const [, url] = find("#override form").dataset.call.split(" ");
  const call = `DELETE ${url}?${new URLSearchParams({ product, zone })}`;
  const about = { class: "small quiet", "aria-label": `Take back ${product}` };
  return html("form", { "data-call": call }, html("button", about, "Take back"));
}

function tableCell(cell, column, index, row) {
  let content = cell.text;
  if (cell.badge) content = html("span", { class: `badge ${cell.badge}` }, content);
  if (cell.opens) {
    const label = `${cell.text} ${row.cells[0].text}`;
    const opens = { "data-open": cell.opens, "data-values": JSON.stringify(cell.values) };
    content = html("button", { class: "small quiet", "aria-label": label, ...opens }, content);
    if (cell.undo) content = [content, takeBackButton(cell.values)];
  }
  const heads = index === 0;
  const note = cell.note && html("p", { class: "hint" }, cell.note);
  return html(heads ? "th" : "td", { class: column.style, scope: heads && "row" }, content, note);
}

function sortRows(rows, index, figures, descending) {
  const compare = figures
    ? (a, b) => (a.value ?? -Number.MAX_VALUE) - (b.value ?? -Number.MAX_VALUE)
    : (a, b) => byText(a.text, b.text);
  rows.sort((a, b) => compare(a.cells[index], b.cells[index]) * (descending ? -1 : 1));
}

const mentions = (row, words) =>
  row.cells.some(
    (cell) => !cell.opens && `${cell.text} ${cell.note ?? ""}`.toLowerCase().includes(words),
  );

function setUpTable(root) {
  const { columns, rows, sorted_by: firstOrder } = dataOf(root);
  const controls = findAll("input, select", root);
  const [previous, next] = findAll("[data-turn]", root);
  const isFigure = (index) => columns[index].style.includes("figure");
  // The view is kept in the tab's history, so the reload after an override comes back to it.
  const shape = `${columns.length} ${controls.length}`;
  const view = history.state?.[shape] ?? {
    column: firstOrder,
    descending: isFigure(firstOrder),
    page: 0,
  };
  view.values?.forEach((value, index) => (controls[index].value = value));

  const heads = columns.map((column, index) => {
    const sort = () => {
      const descending = view.column === index ? !view.descending : isFigure(index);
      show({ column: index, descending, page: 0 });
    };
    const label = column.label
      ? html("button", { onclick: sort }, column.label)
      : html("span", { class: "unseen" }, "Actions");
    return html("th", { class: column.style, scope: "col" }, label);
  });

  function show(change) {
    Object.assign(view, change, { values: controls.map((control) => control.value) });
    const [search, ...tags] = view.values;
    const words = search.trim().toLowerCase();
    const kept = rows.filter(
      (row) =>
        tags.every((tag) => !tag || row.tags.includes(tag)) && (!words || mentions(row, words)),
    );
    sortRows(kept, view.column, isFigure(view.column), view.descending);
    if (view.page * PAGE_ROWS >= kept.length) view.page = 0;
    history.replaceState({ [shape]: view }, "");

    const shown = kept.slice(view.page * PAGE_ROWS, (view.page + 1) * PAGE_ROWS);
    const cellsOf = (row) => row.cells.map((cell, i) => tableCell(cell, columns[i], i, row));
    find("tbody", root).replaceChildren(...shown.map((row) => html("tr", {}, cellsOf(row))));
    for (const head of heads) head.ariaSort = null;
    heads[view.column].ariaSort = view.descending ? "descending" : "ascending";
    const [start, end] = [view.page * PAGE_ROWS + 1, view.page * PAGE_ROWS + shown.length];
    find("[role=status]", root).textContent = kept.length
      ? `${start}–${end} of ${kept.length.toLocaleString("en")}`
      : "No row matches. Clear the search or the filter.";
    previous.hidden = next.hidden = kept.length <= PAGE_ROWS;
    previous.disabled = view.page === 0;
    next.disabled = end === kept.length;
  }

  find("thead", root).append(html("tr", {}, heads));
  for (const control of controls) control.addEventListener("input", () => show({ page: 0 }));
  previous.addEventListener("click", () => show({ page: view.page - 1 }));
  next.addEventListener("click", () => show({ page: view.page + 1 }));
  show({});
}

findAll("[data-table]").forEach(setUpTable);
