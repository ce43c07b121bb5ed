function drawLive({ pipeline, stages, waiting, log, calls }) {
  $("#controls").hidden = !pipeline;
  if (pipeline) drawControls(pipeline);
  redraw("#graph", stages, () => stages.map(({ name, standing, note }) =>
    element("li", { className: standing }, element("b", {}, name), element("small", {}, note))));
  redrawList("#waiting", waiting, question);
  redrawList("#log", log, logLine);
  redrawList("#calls", calls, callLine);
}

function drawControls({ running, awaiting_calm, model, times_chosen, ...chosen }) {
  $("#start").disabled = running;
  $("#stop").disabled = !running && !awaiting_calm;
  $("#again").hidden = !awaiting_calm;
  $("#model").textContent = `Model: ${model}`;
  // A tick that is on its way to the server is not undone meanwhile.
  for (const [name, times] of Object.entries(times_chosen)) if (hasChanged(name, times)) $(`#${name}`).checked = chosen[name];
}

function question({ id, tool, summary, caution, memo_html }) {
  const decide = (approved) => once(() => order("decide", { id, approved }));
  return element("article", { className: "question" },
    element("div", { className: "bar" },
      element("h3", {}, `${tool} waits for you`),
      element("button", { className: "primary", onclick: decide(true) }, "Approve"),
      element("button", { onclick: decide(false) }, "Reject")),
    caution && element("p", { className: "caution" }, caution),
    element("p", {}, summary),
    memo_html && sanitised(memo_html));
}

function logLine({ tone, lead, text, html }) {
  return element("div", { className: tone }, lead && element("b", {}, lead), text, html && sanitised(html));
}

function callLine({ tone, tool, tags, output }) {
  return element("div", { className: tone }, element("b", {}, tool),
    ...tags.map(({ kind, text }) => element("span", { className: `tag ${kind}` }, text)),
    element("p", { className: "quiet clipped" }, output));
}
