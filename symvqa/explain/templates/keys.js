// Tab reaches every step without this. It adds the arrows, j and k, Home and End.
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const trace =
    event.target.closest(".sv-trace") ??
    event.target.closest("details[open]")?.querySelector(".sv-trace") ??
    document.querySelector("main > .sv-trace");
  if (!trace) return;
  const steps = [...trace.querySelectorAll(".sv-step")];
  const at = steps.indexOf(event.target.closest(".sv-step"));
  const moves = { ArrowRight: at + 1, j: at + 1, ArrowLeft: at - 1, k: at - 1 };
  // Outside the steps, these keys scroll as usual.
  if (at >= 0) Object.assign(moves, { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: steps.length - 1 });
  const next = steps[moves[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
