const problems = {
  401: "The token has changed: reload the page to sign in again.",
  404: "The server no longer has this page.",
  503: "The server cannot read its state.",
};

// Keeps a live page up to date, and says so when it cannot.
async function refresh() {
  const main = document.querySelector("main[data-live]");
  if (!main) return;
  if (!document.hidden) {
    let fresh;
    let problem = "The server does not answer.";
    try {
      const response = await fetch(location.origin + location.pathname + location.search, {
        headers: { "X-Requested-With": "fetch" },
        signal: AbortSignal.timeout(10000),
      });
      problem = problems[response.status] ?? `The server answered ${response.status}.`;
      if (response.ok) fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    } catch {
      // It shows as stale.
    }
    const stale = document.getElementById("stale");
    const text = fresh ? "" : problem + " What you see is out of date.";
    if (stale.textContent !== text) stale.textContent = text;
    stale.hidden = Boolean(fresh);
    if (fresh) patch(main, fresh);
  }
  setTimeout(refresh, 1000);
}

// patch changes only what differs, so that focus, selection and scrolling stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.cloneNode().isEqualNode(fresh.cloneNode()) || old.childNodes.length !== fresh.childNodes.length) {
    old.replaceWith(fresh);
    return;
  }
  const children = [...fresh.childNodes];
  [...old.childNodes].forEach((child, i) => patch(child, children[i]));
}

setTimeout(refresh, 1000);
