// Every write is a call to /v1. A form says which in data-call, and where to go next in data-then.
"use strict";

const POLL_MS = 500;
/** Functions of (form, body) that add what a form's named inputs cannot say. */
const collectors = [];

// How an input's text becomes a value, by its data-as.
const READERS = {
  json: JSON.parse,
  percent: (text) => Number(`${text}e-2`),
  words: (text) =>
    text
      .split(",")
      .map((word) => word.trim())
      .filter(Boolean),
  numbers: (text) => text.split(" ").filter(Boolean).map(Number),
  by_period: (text) => (text.trim().includes(" ") ? READERS.numbers(text) : Number(text)),
};

const inWords = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** Undefined for an input that is left empty, so that the API's default holds. */
function inputValue(input) {
  if (input.type === "checkbox" ? !input.checked : input.value === "") return undefined;
  if (input.type === "checkbox" && !input.dataset.as) return true;
  return (READERS[input.dataset.as] ?? (input.type === "number" ? Number : String))(input.value);
}

/** A path is dotted, and a number in it is a place in a list: `prices.0.price`. */
function setPath(object, path, value) {
  const [key, ...rest] = path.split(".");
  if (!rest.length) object[key] = value;
  else {
    if (typeof object[key] !== "object" || !object[key])
      object[key] = /^\d+$/.test(rest[0]) ? [] : {};
    setPath(object[key], rest.join("."), value);
  }
}

function requestOf(form, method) {
  const [body, upload] = [{}, new FormData()];
  for (const input of findAll("[name]", form)) {
    if (input.type === "file") for (const file of input.files) upload.append(input.name, file);
    else if (inputValue(input) !== undefined) setPath(body, input.name, inputValue(input));
  }
  for (const collect of collectors) collect(form, body);
  if (upload.has("file")) {
    for (const [name, value] of Object.entries(body))
      upload.append(name, typeof value === "string" ? value : JSON.stringify(value));
    return { method, body: upload };
  }
  if (!Object.keys(body).length) return { method };
  return { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
}

/** The reply's JSON. A problem is thrown with the API's own words. */
async function call(url, request) {
  const reply = await fetch(url, request).catch(() => {
    throw new Error("The service did not answer. Check that it is running, and try again.");
  });
  const content = await reply.json().catch(() => ({}));
  if (reply.ok) return content;
  if (reply.status === 401 && location.pathname !== "/sign-in")
    throw new Error("Your session has ended. Reload the page to sign in again.");
  throw new Error(content.detail ?? `The service answered ${reply.status}. Try again.`);
}

/** The label of the form's field at an API path such as `ladder.max_change` or `rules.0.count`. */
function labelOf(path, form) {
  const option = path.replace(/^(optimization|body)\./, "");
  const input = findAll("[name], [data-option]", form).find((input) =>
    `${option}.`.startsWith(`${input.dataset.option ?? input.name}.`),
  );
  const label = input?.closest("label")?.firstChild.textContent.trim();
  if (label) return label;
  const [first, ...rest] = option.split(".");
  if (first === "rules" && rest.length)
    return [`Rule ${Number(rest[0]) + 1}`, ...rest.slice(1).map(inWords)].join(", ");
  return [inWords(first), ...rest].join(", ");
}

/** The API names an option by its path or in backticks; a form, by its label. */
const inFormWords = (message, form) =>
  message
    .replace(
      /(?<=^|\. )([a-z_]+(?:\.[^:]+?)?)(?: \([a-z_]+\))?: /g,
      (_, path) => `${labelOf(path, form)}: `,
    )
    .replace(/`([a-z_.]+)`/g, (_, path) => `“${labelOf(path, form)}”`);

/** After signing in, go only to a page of this site, whatever the address asked for. */
function pageAskedFor() {
  const asked = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  return asked?.origin === location.origin ? asked.href : "/";
}

async function submit(event) {
  const form = event.target;
  if (!form.dataset.call) return;
  event.preventDefault();
  const { confirm: question, then } = form.dataset;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return;
  const [method, url] = form.dataset.call.split(" ");
  const problem = find(".problem", form) ?? find("#problem");
  [form.ariaBusy, problem.textContent] = ["true", ""];
  try {
    const made = await call(url, requestOf(form, method));
    if (then) location.assign(then === "next" ? pageAskedFor() : then.replace("{id}", made.id));
    else location.reload();
  } catch (error) {
    [form.ariaBusy, problem.textContent] = ["false", inFormWords(error.message, form)];
    problem.scrollIntoView({ block: "nearest" });
    form.dispatchEvent(new Event("refused"));
  }
}

async function watchJob(node) {
  const job = await call(node.dataset.poll).catch((error) => ({
    status: "queued",
    step: error.message,
  }));
  const running = ["queued", "running"].includes(job.status);
  // A reload would throw away what the user is in the middle of.
  const busy = find("dialog[open], [aria-busy=true], [data-upload] details[open]");
  if (!running && !busy) return location.reload();
  find("progress", node).value = job.progress ?? 0;
  find("[role=status]", node).textContent = running ? job.step || "Waiting for a worker" : "Ended";
  setTimeout(() => watchJob(node), POLL_MS);
}

function openOrClose(event) {
  const opener = event.target.closest("[data-open]");
  if (event.target.closest("[data-close]")) event.target.closest("dialog").close();
  if (!opener) return;
  const dialog = document.getElementById(opener.dataset.open);
  if (opener.dataset.values) find("form", dialog).reset(); // It was last filled in for another row.
  for (const [name, value] of Object.entries(JSON.parse(opener.dataset.values ?? "{}")))
    find(`[data-takes=${name}]`, dialog).value = value;
  for (const problem of findAll("[role=alert]", dialog)) problem.textContent = "";
  dialog.showModal();
}

document.addEventListener("submit", submit);
document.addEventListener("click", openOrClose);
// The browser cannot point at a faulty input that is folded away.
document.addEventListener(
  "invalid",
  (event) => event.target.closest("details")?.setAttribute("open", ""),
  true,
);
// The back button may bring a page back as it was left, in the middle of a call.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());
// A choice that the rest of its form depends on asks the service for the page again.
for (const select of findAll("[data-reloads] select"))
  select.addEventListener("change", () => (location.search = `${select.name}=${select.value}`));
findAll("[data-poll]").forEach(watchJob);
find("dialog[data-opened]")?.showModal();
for (const input of findAll("[data-local-zone]"))
  input.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
for (const time of findAll("time"))
  time.textContent = new Date(time.dateTime).toLocaleString("en-GB", {
    dateStyle: "medium",
    timeStyle: "short",
  });
