// A page can be read without this. It links rows to outlines, and adds keys and a way back from a mistake.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function reveal(element) {
  for (let outer = element; (outer = outer.parentElement.closest("details")); ) outer.open = true;
  element.focus();
}

// An object's row, outline and label light up together. The pointer leads, and then the focus.
function point({ type, target, relatedTarget }) {
  const over = type.endsWith("out") ? relatedTarget : target;
  const object = over?.closest?.("[data-object]") ?? document.activeElement?.closest("[data-object]");
  for (const element of all(".sv-on")) element.classList.remove("sv-on");
  if (!object) return;
  const twins = all(`[data-object="${object.dataset.object}"]`, object.closest(".sv-linked"));
  for (const twin of twins) twin.classList.add("sv-on");
}
for (const type of ["pointerover", "pointerout", "focusin", "focusout"]) document.addEventListener(type, point);

// An open mistake is one entry of the history, so Back closes it, as Escape and its own link do.
const openMistake = () => document.querySelector(".sv-mistake[open]");

function showMistake() {
  const before = openMistake();
  const wanted = document.getElementById(location.hash.slice(1))?.closest(".sv-mistake");
  for (const mistake of all(".sv-mistake")) mistake.open = mistake === wanted;
  const summary = (wanted ?? (history.state?.list && before))?.querySelector?.("summary");
  summary?.focus({ preventScroll: true });
  summary?.scrollIntoView({ block: wanted ? "start" : "center" });
}

function goTo(mistake) {
  if (!mistake && history.state?.opened) return history.back();
  if (openMistake()) history.replaceState(mistake ? history.state : { list: true }, "", `#${mistake?.id ?? "mistakes"}`);
  else {
    history.replaceState({ list: true }, "");
    history.pushState({ opened: true }, "", `#${mistake.id}`);
  }
  showMistake();
}
if (document.querySelector(".sv-mistake")) {
  // The browser restores the old scroll position after this event.
  addEventListener("popstate", () => setTimeout(showMistake));
  showMistake();
}

document.addEventListener("click", (event) => {
  const mistake = event.target.closest(".sv-mistake > summary")?.parentElement;
  const link = event.target.closest(".sv-trace a");
  const outline = event.target.closest(".sv-figure [data-object]");
  if (mistake || event.target.closest(".sv-back")) goTo(mistake && !mistake.open ? mistake : null);
  else if (link) reveal(document.getElementById(link.hash.slice(1)));
  else {
    const row = outline?.closest(".sv-linked").querySelector(`li[data-object="${outline.dataset.object}"]`);
    return row && reveal(row);
  }
  event.preventDefault();
});

// An enlarged picture scrolls sideways, which the keyboard must be able to do too.
document.addEventListener("change", ({ target }) => {
  const frame = target.closest(".sv-enlarge").previousElementSibling;
  if (target.checked) frame.tabIndex = 0;
  else frame.removeAttribute("tabindex");
  frame.scrollIntoView({ block: "nearest" });
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const within = openMistake() ?? document.querySelector("main > .sv-trace");
  if (!within) return;
  if (event.key === "Escape") {
    const enlarged = all(".sv-enlarge :checked", within);
    for (const box of enlarged) box.click();
    if (!enlarged.length && openMistake()) goTo(null);
    return;
  }
  if (event.target.closest(".sv-frame")) return;
  const steps = all(".sv-step", within);
  const at = steps.indexOf(event.target.closest(".sv-step"));
  const moves = { ArrowRight: at + 1, j: at + 1, ArrowLeft: at - 1, k: at - 1 };
  // Outside the steps, these keys scroll as usual.
  if (at >= 0) Object.assign(moves, { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: steps.length - 1 });
  const next = steps[moves[event.key]];
  if (!next) return;
  event.preventDefault();
  reveal(next);
});
