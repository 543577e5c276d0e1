// Search, the theme and shortcuts. The page reads well without any of it.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const [search, theme, found, processes] = ["search", "theme", "found", "processes"].map((id) => document.getElementById(id));
const folds = all("details", processes);
let openBeforeSearch = null;

all(".scripted").forEach((control) => (control.hidden = false));

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
function setDark(dark) {
  document.documentElement.className = dark ? "dark" : "light";
  theme.setAttribute("aria-pressed", dark);
}
setDark(systemIsDark.matches);
systemIsDark.addEventListener("change", () => setDark(systemIsDark.matches));
theme.addEventListener("click", () => setDark(theme.getAttribute("aria-pressed") !== "true"));

document.getElementById("unfold").addEventListener("click", () => folds.forEach((fold) => (fold.open = true)));
document.getElementById("fold").addEventListener("click", () => folds.forEach((fold) => (fold.open = false)));

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.matches("details")) return;
  if (search.value) clearSearch();
  for (let fold = target; fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
  target.querySelector("summary").focus({ preventScroll: true });
}
all("a[href^='#p']").forEach((link) => link.addEventListener("click", () => setTimeout(reveal, 0, link.hash)));
reveal(location.hash);

function highlight(words) {
  if (!window.CSS?.highlights) return;
  const marks = new Highlight();
  const texts = document.createTreeWalker(processes, NodeFilter.SHOW_TEXT);
  while (words.length && marks.size < 2000 && texts.nextNode()) {
    const node = texts.currentNode;
    const text = node.data.toLowerCase();
    if (text.length !== node.length || node.parentElement.closest(".heading")) continue;
    for (const word of words) {
      for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + word.length)) {
        marks.add(new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: at + word.length }));
      }
    }
  }
  CSS.highlights.set("found", marks);
}

// A thread matches if each word is in it or in its process's own lines. Paths count in full.
const textOf = (element) => [element.textContent, ...all("[title]", element).map((each) => each.title)].join(" ").toLowerCase();
let index = null;
const buildIndex = () =>
  all(".process").map((process) => ({
    process,
    text: all(":scope > summary > :not(.doing), .about", process).map(textOf).join(" "),
    threads: all(".thread", process).map((thread) => ({ thread, text: textOf(thread) })),
  }));

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  highlight(words);
  if (!words.length) {
    all(".process, .thread, .more li", processes).forEach((each) => (each.hidden = false));
    if (openBeforeSearch) folds.forEach((fold) => (fold.open = openBeforeSearch.has(fold)));
    openBeforeSearch = null;
    found.textContent = "";
    return;
  }
  openBeforeSearch ??= new Set(folds.filter((fold) => fold.open));
  index ??= buildIndex();
  const hasAll = (text) => words.every((word) => text.includes(word));
  const hasAny = (text) => words.some((word) => text.includes(word));
  for (const { process, text, threads } of index) {
    for (const each of threads) {
      each.thread.hidden = !hasAll(`${text} ${each.text}`);
      each.thread.open = hasAny(each.text);
    }
    process.open = hasAll(text) || threads.some((each) => !each.thread.hidden);
    process.hidden = !process.open;
    for (const list of all(".more", process)) {
      const members = all("li", list);
      const named = new Set(members.filter((member) => hasAll(member.textContent.toLowerCase())));
      list.open = named.size > 0;
      members.forEach((member) => (member.hidden = list.open && !named.has(member)));
    }
  }
  const matches = index.filter((each) => !each.process.hidden).length;
  found.textContent = matches ? `${matches} of ${index.length} rows match` : "Nothing matches";
  processes.scrollIntoView();
}

function clearSearch() {
  search.value = "";
  filter();
}

const rows = () => all("summary", processes).filter((row) => !row.closest("[hidden]") && !row.parentElement.parentElement.closest("details:not([open])"));

search.addEventListener("input", filter);
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.closest?.("#processes summary");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && event.target !== search) search.focus();
  else if (event.key === "Escape" && search.value) clearSearch();
  else if (event.target === search && (event.key === "Enter" || step === 1)) rows()[0]?.focus();
  else if (row && step) rows()[rows().indexOf(row) + step]?.focus();
  else if (row && event.key === "ArrowRight") row.parentElement.open = true;
  else if (row && event.key === "ArrowLeft") row.parentElement.open = false;
  else return;
  event.preventDefault();
});
