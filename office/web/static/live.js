// Keeps the page current. The server renders and escapes everything; this only swaps it in.
const REFRESH_MS = 3000;

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const response = await fetch(location.origin + location.pathname + location.search, {
      signal: AbortSignal.timeout(10 * REFRESH_MS),
    });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const [shown, fresh] = [document, page].map((each) => each.querySelector("main"));
    stale.hidden = response.ok;
    if (response.ok && getSelection().isCollapsed && !shown.isEqualNode(fresh)) {
      shown.replaceWith(fresh);
    }
  } catch {
    stale.hidden = false;
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

setTimeout(keepRefreshing, REFRESH_MS);
