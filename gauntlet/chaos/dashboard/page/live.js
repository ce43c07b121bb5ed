function drawLive({ pipeline, stages, waiting, log, calls }) {
  const focused = document.activeElement;
  $("#controls").hidden = !pipeline;
  if (pipeline) drawControls(pipeline);
  redraw("#graph", stages, () => stages.map(({ name, standing, note }) =>
    element("li", { className: standing }, element("b", {}, name), element("small", {}, note))));
  drawQuestions(waiting);
  // A button that was just pressed may be gone or disabled. From here, Tab leads to the next question.
  if (focused.disabled || !focused.isConnected) $("#graph").focus({ preventScroll: true });
  redrawList("#log", log, logLine);
  redrawList("#calls", calls, callLine);
}

function drawControls({ running, awaiting_calm, model, times_chosen, ...chosen }) {
  $("#start").disabled = $("#reset").disabled = running;
  $("#stop").disabled = !running && !awaiting_calm;
  $("#again").hidden = !awaiting_calm;
  $("#model").textContent = `Model: ${model}`;
  // A tick that is on its way to the server is not undone meanwhile.
  for (const [name, times] of Object.entries(times_chosen)) if (hasChanged(name, times)) $(`#${name}`).checked = chosen[name];
}

// When a question goes, another may move under the pointer. A click that was meant for the first must not decide it.
const SETTLING_MS = 1000;
let questionsDrawn = [];
let settling;
function drawQuestions(waiting) {
  const keys = waiting.map((each) => JSON.stringify(each));
  if (questionsDrawn.some((key, place) => key !== keys[place])) {
    $("#waiting").ariaDisabled = true;
    clearTimeout(settling);
    settling = setTimeout(() => ($("#waiting").ariaDisabled = null), SETTLING_MS);
  }
  questionsDrawn = keys;
  redrawList("#waiting", waiting, question);
  drawTimeLeft();
}

function drawTimeLeft() {
  for (const clock of document.querySelectorAll(".question [role=timer]")) {
    clock.textContent = `Lapses in ${Math.max(0, Math.ceil(clock.lapsesAt - Date.now() / 1000))} s`;
  }
}

function question({ id, tool, summary, caution, memo, lapses_at }) {
  const decide = (approved) => once(() => $("#waiting").ariaDisabled || order("decide", { id, approved }));
  return element("article", { className: "question" },
    element("div", { className: "bar" },
      element("h3", {}, `${tool} waits for you`),
      lapses_at && element("span", { className: "quiet", role: "timer", lapsesAt: lapses_at }),
      element("button", { className: "primary", onclick: decide(true) }, "Approve"),
      element("button", { onclick: decide(false) }, "Reject")),
    caution && element("p", { className: "caution" }, caution),
    element("p", { className: "fields" }, summary),
    memo && element("pre", { className: "memo", tabIndex: 0 }, memo));
}

function logLine({ tone, lead, text, html }) {
  return element("div", { className: tone }, lead && element("b", {}, lead), text, html && sanitised(html));
}

function callLine({ tone, tool, tags, output }) {
  return element("div", { className: tone }, element("b", {}, tool),
    ...tags.map(({ kind, text }) => element("span", { className: `tag ${kind}` }, text)),
    element("p", { className: "quiet clipped" }, output));
}
