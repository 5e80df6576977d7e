// Keeps the inbox current. Unasked, it never moves, resizes or removes a card, and new ones go at the end,
// so that a note, the focus and whatever is under the pointer stay as they are.

const POLL = 2000;
const PATIENCE = 15000;
const ARMING = 1000;

const inbox = document.getElementById("inbox");
const say = inbox.dataset;
const title = document.title;
const address = new URL(location);
address.searchParams.delete("lang"); // or each poll would undo a choice made in another tab
const byId = (id) => document.getElementById(id);

// Not `disabled`, which would drop the focus.
function setState(card, state, notice = "") {
  card.dataset.state = state;
  for (const button of card.querySelectorAll("button")) button.ariaDisabled = String(Boolean(state));
  const output = card.querySelector("output");
  if (output) output.textContent = notice;
  if (notice) byId("clear").hidden = false;
}

function add(card) {
  // It may appear under a pointer that was about to click on something else.
  setState(card, "new");
  inbox.append(card);
  setTimeout(() => card.dataset.state === "new" && setState(card, ""), ARMING);
  byId("arrivals").append(`${say.arrived} `);
}

function merge(page, lateBefore) {
  byId("arrivals").textContent = "";
  const fresh = new Map([...page.querySelectorAll("#inbox article")].map((card) => [card.id, card]));
  for (const card of inbox.querySelectorAll("article")) {
    const state = card.dataset.state ?? "";
    const waits = fresh.delete(card.id);
    // A status check takes an operation for a moment, and may give it back.
    if (waits && (["gone", "unsent"].includes(state) || lateBefore.includes(card))) setState(card, "");
    if (!waits && ["", "new", "unsent"].includes(state)) setState(card, "gone", say.gone);
  }
  fresh.forEach(add);
  const more = page.getElementById("more");
  Object.assign(byId("more"), { hidden: more.hidden, href: more.getAttribute("href") });
  showCount(page.getElementById("count").textContent);
}

function showCount(count) {
  byId("count").textContent = count;
  document.title = count === "0" ? title : `(${count}) ${title}`;
}

function showConnection(connected) {
  const live = byId("live");
  const text = connected ? say.live : say.offline;
  if (live.textContent !== text) live.textContent = text;
  live.classList.toggle("offline", !connected);
  live.hidden = false;
}

async function refresh() {
  const lateBefore = [...inbox.querySelectorAll("[data-state=late]")];
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
    if (response.ok) merge(new DOMParser().parseFromString(await response.text(), "text/html"), lateBefore);
    showConnection(response.ok);
  } catch {
    showConnection(false);
  }
  setTimeout(refresh, POLL);
}

inbox.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const card = form.closest("article");
  if (card.dataset.state) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  setState(card, "sending");
  try {
    const options = { method: "POST", headers: { Accept: "application/json" }, signal: AbortSignal.timeout(PATIENCE) };
    const response = await fetch(form.action, { ...options, body });
    const { notice } = await response.json();
    setState(card, response.ok ? "taken" : "late", notice);
  } catch {
    setState(card, "unsent", say.unsent);
  }
});

byId("clear").addEventListener("click", (event) => {
  event.preventDefault();
  for (const card of inbox.querySelectorAll("article")) {
    if (["taken", "late", "gone"].includes(card.dataset.state)) card.remove();
  }
  byId("content").focus({ preventScroll: true });
  byId("clear").hidden = true;
});

showCount(byId("count").textContent);
showConnection(true);
setTimeout(refresh, POLL);
