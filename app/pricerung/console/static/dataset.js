// Dropping a file, correcting its columns, and its chart.
"use strict";

function setUpUpload(form) {
  const [input, zone, status] = [
    find("[name=file]", form),
    find(".drop", form),
    find("[role=status]", form),
  ];
  const details = find("details", form);
  input.addEventListener("dragenter", () => zone.classList.add("over"));
  for (const end of ["dragleave", "drop"])
    input.addEventListener(end, () => zone.classList.remove("over"));
  input.addEventListener("change", () => {
    status.textContent = input.files[0]?.name ?? "Drop a sales file here, or choose one";
    if (input.files.length && !details.open) form.requestSubmit();
  });
  form.addEventListener("submit", () => (status.textContent = `Reading ${input.files[0].name}…`));
  // The file stays chosen, so that it can be sent again once its columns are named.
  form.addEventListener(
    "refused",
    () => ([status.textContent, details.open] = [input.files[0].name, true]),
  );
}

function collectColumns(form, body) {
  for (const select of findAll("[data-column]", form).filter((select) => select.value)) {
    const [columns, role, header] = [(body.columns ??= {}), select.value, select.dataset.column];
    if ("many" in select.selectedOptions[0].dataset) (columns[role] ??= []).push(header);
    else if (role in columns)
      throw new Error(
        `Only one column can be the ${role}. Give ${header} or the other one another role.`,
      );
    else columns[role] = header;
  }
}

function setUpHistory(root) {
  const chooser = find("select", root);
  async function show() {
    const product = chooser.value;
    try {
      const series = await call(`${root.dataset.history}?${new URLSearchParams({ product })}`);
      if (chooser.value === product) CHARTS.history(find(".chart", root), series);
    } catch (error) {
      find("#problem").textContent = error.message;
    }
  }
  chooser.addEventListener("change", show);
  loadPlotly(); // while the service sums the series
  show();
}

collectors.push(collectColumns);
findAll("[data-upload]").forEach(setUpUpload);
findAll("[data-history]").forEach(setUpHistory);
