// The pages work without this. It keeps them current, and asks before a change that is hard to undo.

const REFRESH_MILLIS = 2000;
const main = document.querySelector("main");

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Going back restores the choice that led away from this page, which is not the queue that it shows.
addEventListener("pageshow", () => document.querySelector("form.queue")?.reset());

/** Changes only what differs, so that focus, selections and scrolling stay where they are. */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const sameShape = old.cloneNode().isEqualNode(fresh.cloneNode()) && old.childNodes.length === fresh.childNodes.length;
  // A button must never come to mean another job while it has the focus.
  if (!sameShape || old.nodeName === "FORM") return old.replaceWith(fresh);
  const freshChildren = [...fresh.childNodes];
  for (const [index, child] of [...old.childNodes].entries()) update(child, freshChildren[index]);
}

/** Rows must not move under a hand that is about to act on one. */
function isInUse() {
  return main.querySelector(".action:hover, td :focus-visible, th :focus-visible, input:focus") !== null;
}

async function refresh() {
  if (document.hidden || isInUse()) return;
  const response = await fetch(location.origin + location.pathname + location.search);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = [...page.querySelector("main").childNodes];
  if (isInUse()) return;
  if (fresh.length !== main.childNodes.length) return main.replaceChildren(...fresh);
  for (const [index, child] of [...main.childNodes].entries()) update(child, fresh[index]);
}

while (main.hasAttribute("data-live")) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLIS));
  document.querySelector("#stale").hidden = await refresh().then(
    () => true,
    () => false,
  );
}
