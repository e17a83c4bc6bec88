// Fetches the page again and again, and swaps in what has changed. In an outage the last good page stays.
const outage = document.getElementById("outage");
const main = () => document.querySelector("main");
const inUse = () => !getSelection().isCollapsed || document.querySelector("main:active");

function show(page) {
  const focus = document.activeElement.id;
  const kept = [...main().querySelectorAll("[id]")].map((e) => [e.id, e.open, e.scrollLeft, e.scrollTop]);
  document.title = page.title;
  main().replaceWith(page.querySelector("main"));
  for (const [id, open, scrollLeft, scrollTop] of kept) Object.assign(document.getElementById(id) ?? {}, { open, scrollLeft, scrollTop });
  if (focus) document.getElementById(focus)?.focus({ preventScroll: true });
}

for (let shown, waiting; main().dataset.refresh > 0; ) {
  await new Promise((wake) => setTimeout(wake, waiting ? 200 : 1000 * main().dataset.refresh));
  if (document.hidden) continue;
  const reply = await fetch(location.href).catch(() => null);
  const text = (await reply?.text().catch(() => "")) ?? "";
  const page = new DOMParser().parseFromString(text, "text/html");
  waiting = reply?.status === 503;
  outage.textContent = page.getElementById("outage")?.textContent ?? (text || '"mrnode ui" has stopped, so this page is out of date.');
  if (page.querySelector("main") && !waiting && text !== shown && !inUse()) {
    show(page);
    shown = text;
  }
}
