// Keeps the page current. The server renders and escapes everything. This changes only the nodes
// that differ, so focus, scrolling and what was typed all stay.
const REFRESH_MS = 3000;

const main = document.querySelector("main");
const paused = document.getElementById("paused");
const stale = document.getElementById("stale");

// A node stands for another if it has the same id, or if neither has one and they are of one kind.
function keyOf(node) {
  return `${node.nodeName} ${node.getAttribute?.("id") ?? ""}`;
}

function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  updateChildren(shown, fresh);
}

// No element that stays is moved without need, because a move would take its focus away.
function updateChildren(shown, fresh) {
  const unused = new Map();
  for (const node of shown.childNodes) {
    if (!unused.has(keyOf(node))) unused.set(keyOf(node), []);
    unused.get(keyOf(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [unused.get(keyOf(node))?.shift(), node]);
  for (const node of [...unused.values()].flat()) node.remove();
  let previous = null;
  for (const [old, node] of pairs) {
    const wanted = old ?? node;
    let next = previous ? previous.nextSibling : shown.firstChild;
    while (old instanceof Element && next instanceof Text) {
      next.remove();
      next = previous ? previous.nextSibling : shown.firstChild;
    }
    if (next !== wanted) shown.insertBefore(wanted, next);
    if (old) update(old, node);
    previous = wanted;
  }
}

// An update must not undo a selection, move what the pointer is on, or remove the focused row.
function isInUse(page) {
  const selection = getSelection();
  const focusedRow = document.activeElement?.closest("tr[id]");
  return (
    (!selection.isCollapsed && selection.containsNode(main, true)) ||
    (matchMedia("(hover: hover)").matches && main.querySelector("tbody:hover, button:hover")) ||
    (focusedRow && !page.getElementById(focusedRow.id))
  );
}

async function refresh() {
  try {
    // `fetch` refuses an address that holds a login, as the demo's does.
    const response = await fetch(location.origin + location.pathname + location.search, {
      signal: AbortSignal.timeout(3 * REFRESH_MS),
    });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("main");
    paused.hidden = main.isEqualNode(fresh) || !isInUse(page);
    if (paused.hidden) update(main, fresh);
    stale.hidden = true;
  } catch {
    paused.hidden = true;
    stale.hidden = false;
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

setTimeout(keepRefreshing, REFRESH_MS);
