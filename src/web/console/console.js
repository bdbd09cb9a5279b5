// Keeps the server's pages live, and sends their forms to the API. It builds no markup from what the server says.
"use strict";

const POLL_MS = 2000;
const RECONNECT_MS = 1000;
/** How long the buttons of a change that has just appeared take no click. */
const SETTLE_MS = 700;

/** The markup that the server last gave for each live region. @type {Map<string, string>} */
const served = new Map();
/** Dialogs that have opened by themselves, which they do once. @type {Set<string>} */
const asked = new Set();

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

/**
 * @param {string} selector
 * @param {ParentNode} [within]
 * @returns {HTMLElement[]}
 */
function all(selector, within = document) {
  return Array.from(within.querySelectorAll(selector), (element) => /** @type {HTMLElement} */ (element));
}

/** @param {string} page A page of the console. */
function address(page) {
  return new URL(page, document.baseURI);
}

/** @param {boolean} isOffline */
function showOffline(isOffline) {
  all("#offline").forEach((banner) => (banner.hidden = !isOffline));
}

// ---- Times

function showTimes() {
  const units = /** @type {const} */ ([["d", 86400], ["h", 3600], ["m", 60]]);
  for (const time of all("time")) {
    const at = new Date(time.getAttribute("datetime") ?? "");
    const seconds = (Date.now() - at.getTime()) / 1000;
    const unit = units.find(([, length]) => Math.abs(seconds) >= length);
    const span = unit && `${Math.floor(Math.abs(seconds) / unit[1])}${unit[0]}`;
    const relative = !span ? (seconds < -5 ? "within a minute" : "just now") : seconds > 0 ? `${span} ago` : `in ${span}`;
    time.title = at.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
    const text = time.matches(".clock") ? at.toLocaleTimeString("en-GB") : relative;
    if (time.textContent !== text) time.textContent = text;
  }
}

// ---- Live regions

/**
 * @param {string | URL} url
 * @param {RequestInit} [request]
 */
async function fetchPage(url, request) {
  const response = await fetch(url, request);
  if (response.status >= 500) throw new Error(`stanch answered ${response.status}`);
  // Signed out, or what the page showed is gone. The server says which.
  if (response.redirected || (!response.ok && !request)) location.reload();
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @param {Document} fresh */
function patch(fresh) {
  document.title = fresh.title;
  for (const region of all("[data-live]")) {
    const markup = fresh.getElementById(region.id);
    if (markup && markup.innerHTML !== served.get(region.id)) {
      served.set(region.id, markup.innerHTML);
      replace(region, markup);
    }
  }
  // The timeline only grows, and what the reader has unfolded stays so.
  for (const timeline of all("#timeline")) {
    const atTheEnd = scrollY > 0 && innerHeight + scrollY > document.body.scrollHeight - 80;
    timeline.append(...all("#timeline > li", fresh).slice(timeline.children.length));
    if (atTheEnd) scrollTo(0, document.body.scrollHeight);
  }
  showTimes();
  openQuestion();
}

/**
 * Keeps the focus, and a reason that is half typed.
 * @param {HTMLElement} region
 * @param {HTMLElement} markup
 */
function replace(region, markup) {
  const key = (/** @type {HTMLElement} */ control) =>
    `${control.tagName} ${control.getAttribute("href") ?? control.closest("form")?.dataset.post ?? control.textContent}`;
  const controls = () => all("a, button, input:not([type=hidden])", region);
  const [before, approvals] = [new Map(controls().map((old) => [key(old), old])), all("[data-approval]", region)];
  const [focused, wasOpen] = [document.activeElement, all("dialog[open]", region).map((dialog) => dialog.id)];
  region.replaceChildren(...markup.childNodes);
  wasOpen.forEach(openDialog);
  for (const control of controls()) {
    const old = before.get(key(control));
    if (old instanceof HTMLInputElement && control instanceof HTMLInputElement) control.value = old.value;
    if (old && old === focused) control.focus({ preventScroll: true });
  }
  // A finger that was on its way to something else must not approve.
  for (const decide of all("[data-approval]", region)) {
    if (approvals.some((old) => old.dataset.approval === decide.dataset.approval)) continue;
    setDisabled(decide, true);
    setTimeout(() => setDisabled(decide, false), SETTLE_MS);
  }
}

/**
 * @param {HTMLElement} within
 * @param {boolean} isDisabled
 */
function setDisabled(within, isDisabled) {
  all("button", within).forEach((button) => button.toggleAttribute("disabled", isDisabled));
}

let refreshing = Promise.resolve();
let isQueued = false;

/** One request at a time, and one more for whatever happened meanwhile. */
function refresh() {
  if (isQueued) return refreshing;
  isQueued = true;
  refreshing = refreshing.then(async () => {
    isQueued = false;
    try {
      patch(await fetchPage(location.href));
      showOffline(false);
    } catch {
      showOffline(true);
    }
  });
  return refreshing;
}

/**
 * Each frame is only a sign that the page has more to show.
 * @param {string} session
 * @param {number} after
 */
function follow(session, after) {
  const url = address("ws/agent-cli");
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  socket.onopen = () => socket.send(JSON.stringify({ type: "resume", session, after }));
  socket.onmessage = (message) => {
    after = JSON.parse(message.data).seq ?? after;
    refresh();
  };
  // Behind a proxy that passes no WebSocket, this alone keeps the page live.
  socket.onclose = () => refresh().then(() => setTimeout(() => follow(session, after), RECONNECT_MS));
}

// ---- Dialogs

/** @param {string} id */
function openDialog(id) {
  const dialog = document.getElementById(id);
  if (dialog instanceof HTMLDialogElement && !dialog.open) dialog.showModal();
}

function openQuestion() {
  for (const { id } of all("#question dialog").filter(({ id }) => !asked.has(id))) {
    asked.add(id);
    openDialog(id);
  }
}

// ---- Forms

/**
 * @param {string} path
 * @param {RequestInit} [request]
 * @returns {Promise<any>}
 */
async function api(path, request) {
  const response = await fetch(address(path), request).catch(() => {
    throw new Error("stanch gave no answer, so this may or may not have been done.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `stanch answered ${response.status}.`);
  return answer;
}

/**
 * @param {object} fields
 * @returns {RequestInit}
 */
function posting(fields) {
  return { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(fields) };
}

/** @param {HTMLFormElement} form */
async function send(form) {
  const fields = Object.fromEntries(Array.from(new FormData(form)).filter(([, value]) => value !== ""));
  const { post, delete: remove, then } = form.dataset;
  if (form.id === "task") {
    const { mode, host, cluster, namespace, pod, container, plan, query } = fields;
    const target = mode === "host" ? `host/${String(host).trim()}` : `pod/${namespace}/${pod}@${cluster}`;
    return location.assign(address(`sessions/${(await api("api/sessions", posting({ target, container, plan, query }))).id}`));
  } else if (form.id === "trial") {
    const result = (await fetchPage(location.href, posting(fields))).getElementById("tried");
    return all("#tried").forEach((tried) => tried.replaceChildren(...(result?.childNodes ?? [])));
  }
  await api(post ?? remove ?? "", post ? posting(fields) : { method: "DELETE" });
  if (then !== undefined) return location.replace(address(then));
  form.reset();
  form.closest("dialog")?.close();
  await refresh();
}

/**
 * @param {HTMLFormElement} form
 * @param {() => Promise<void>} work
 */
async function reportingTo(form, work) {
  const say = (/** @type {string} */ words) => all("output", form).forEach((output) => (output.textContent = words));
  say("");
  await work().catch((/** @type {Error} */ error) => say(error.message));
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!form.matches("[data-post], [data-delete], #task, #trial")) return;
  event.preventDefault();
  if (form.querySelector("button:disabled")) return;
  setDisabled(form, true);
  await reportingTo(form, () => send(form));
  setDisabled(form, false);
});

/** @param {HTMLFormElement} form */
function pickTarget(form) {
  const [cluster, namespace, pod, container] = ["cluster", "namespace", "pod", "container"].map(
    (name) => /** @type {HTMLSelectElement} */ (form.elements.namedItem(name)),
  );
  /** @type {{name: string, ready: boolean, containers: string[]}[]} */
  let pods = [];
  const offer = (/** @type {HTMLSelectElement} */ select, /** @type {string[]} */ names) =>
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  const showContainers = () => offer(container, pods.find(({ name }) => name === pod.value)?.containers ?? []);
  const showPods = () =>
    reportingTo(form, async () => {
      const path = () => `api/inventory/${encodeURIComponent(cluster.value)}/${namespace.value}/pods`;
      const wanted = path();
      [pod, container].forEach((select) => offer(select, []));
      const { items } = await api(wanted);
      if (path() !== wanted) return;
      pods = items;
      pod.replaceChildren(...pods.map(({ name, ready }) => new Option(ready ? name : `${name} (not ready)`, name)));
      showContainers();
      if (pods.length === 0) throw new Error("This namespace has no pod.");
    });
  const showNamespaces = () => {
    offer(namespace, cluster.selectedOptions[0]?.dataset.namespaces?.split(" ") ?? []);
    showPods();
  };
  const showMode = () => {
    const onHost = new FormData(form).get("mode") === "host";
    for (const fieldset of all("fieldset", form)) {
      fieldset.hidden = (fieldset.id === "on-host") !== onHost;
      fieldset.toggleAttribute("disabled", fieldset.hidden);
    }
    if (!onHost) showNamespaces();
  };
  all("[name=mode]", form).forEach((radio) => radio.addEventListener("change", showMode));
  cluster.onchange = showNamespaces;
  namespace.onchange = showPods;
  pod.onchange = showContainers;
  showMode();
}

/** A link's code leaves the address, so that it stays out of the history. */
function takeLink() {
  const code = document.querySelector("#by-link [name=code]");
  if (!(code instanceof HTMLInputElement) || !location.hash) return;
  code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  all("#by-link, #other-ways").forEach((part) => (part.hidden = part.id !== "by-link"));
  all("#by-link button")[0]?.focus();
}

// ---- Buttons and keys

/** @param {HTMLElement} button */
async function replay(button) {
  const entries = all("#timeline > li");
  button.toggleAttribute("disabled", true);
  entries.forEach((entry) => (entry.hidden = true));
  for (const entry of entries) {
    await new Promise((resolve) => setTimeout(resolve, Math.min(450, 12000 / entries.length)));
    entry.hidden = false;
    entry.scrollIntoView({ block: "nearest" });
  }
  button.toggleAttribute("disabled", false);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.dataset.opens) openDialog(target.dataset.opens);
  if (target.id === "theme") switchTheme();
  if (target.id === "replay") replay(target);
  all(".menu[open]").forEach((menu) => menu.toggleAttribute("open", menu.contains(target)));
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.matches(".search")) target.form.requestSubmit();
});

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
  if (ctrlKey || metaKey || altKey || (target instanceof Element && target.closest("input, textarea, select, dialog"))) return;
  const rows = all("a.row, .step > summary");
  const here = rows.findIndex((row) => row === document.activeElement);
  /** @type {Record<string, (() => void) | undefined>} */
  const keys = {
    j: () => rows[here + 1]?.focus(),
    k: () => rows[Math.max(here - 1, 0)]?.focus(),
    n: () => all("#new-task")[0]?.click(),
    "/": () => (all("[type=search], main textarea")[0] ?? all("nav [href=history]")[0])?.focus(),
  };
  if (!keys[key]) return;
  event.preventDefault();
  keys[key]();
});

/** The server searches only so far at a time, so a search that has found nothing yet goes on. */
async function searchFurther() {
  for (let older; (older = document.querySelector("#older[data-goes-on]")) instanceof HTMLAnchorElement; ) {
    patch(await fetchPage(older.href));
  }
}

addEventListener("hashchange", takeLink);
addEventListener("DOMContentLoaded", () => {
  all("[data-live]").forEach((region) => served.set(region.id, region.innerHTML));
  showTimes();
  setInterval(showTimes, 20000);
  takeLink();
  openQuestion();
  searchFurther().catch(() => showOffline(true));
  all("[data-session]").forEach(({ dataset }) => follow(dataset.session ?? "", Number(dataset.seq)));
  const task = document.getElementById("task");
  if (task instanceof HTMLFormElement) pickTarget(task);
  // Not every change of state has a frame.
  const isLive = () => document.querySelector("[data-poll], #activity .working, #conclusion .asks, .steering");
  setInterval(() => isLive() && !document.hidden && refresh(), POLL_MS);
  document.addEventListener("visibilitychange", () => isLive() && !document.hidden && refresh());
});
