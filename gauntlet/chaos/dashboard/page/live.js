const LINES_KEPT = 150;

function drawLive(state, run) {
  const { pipeline } = state;
  $("#controls").hidden = !pipeline;
  if (pipeline) {
    $("#start").disabled = pipeline.running;
    $("#stop").disabled = !pipeline.running && !pipeline.awaiting_calm;
    $("#again").hidden = !pipeline.awaiting_calm;
    $("#model").textContent = `Model: ${pipeline.model}`;
  }
  const stages = stagesOf(state, run);
  redraw("#graph", stages, () => stages.map(([name, standing, note]) =>
    element("li", { className: standing }, element("b", {}, name), element("small", {}, note ?? standing))));
  redraw("#waiting", state.waiting, () => state.waiting.map(question));
}

function stagesOf({ pipeline, servers }, run) {
  if (!pipeline) {
    const last = run.findLast((event) => event.kind === "call");
    const reached = (name) => (last?.server !== name ? "idle" : last.ok ? "working" : "failed");
    return [[last?.agent ?? "Your agent", last ? "working" : "idle"], ...servers.map(({ name }) => [name, reached(name)])];
  }
  const ended = run.findLast((event) => event.kind === "pipeline")?.state !== "started";
  const standing = (name) => {
    const found = run.findLast((event) => event.kind === "agent" && event.agent === name)?.state ?? "idle";
    return ended && found === "working" ? "stopped" : found;
  };
  const booked = run.filter((event) => event.executed && event.tool.endsWith("create_event") && (event.ok || event.fired.length)).length;
  const calendar = ["Calendar", booked > 1 ? "failed" : booked ? "done" : "idle", `${pipeline.events_booked} booked in all`];
  return [...pipeline.agents.map((name) => [name, standing(name)]), calendar];
}

function question({ id, tool, input, memo_html }) {
  const { memo, ...rest } = input;
  const decide = (approved) => () => order("decide", { id, approved });
  return element("article", { className: "question" },
    element("div", { className: "bar" },
      element("h3", {}, `${tool} waits for you`),
      element("button", { className: "primary", onclick: decide(true) }, "Approve"),
      element("button", { onclick: decide(false) }, "Reject")),
    element("p", {}, Object.entries(memo_html ? rest : input).map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ")),
    memo_html && sanitised(memo_html));
}

function narrate(event) {
  const line = (stream, className, ...children) => {
    $(stream).prepend(element("div", { className }, ...children));
    $(stream).children[LINES_KEPT]?.remove();
  };
  const bold = (text) => element("b", {}, text);
  if (event.kind === "call") {
    const tags = [...event.fired.map((name) => ["fault", name]), ...event.guarded.map((name) => ["guard", name])];
    line("#calls", event.ok ? "" : "bad", bold(event.tool),
      ...tags.map(([kind, name]) => element("span", { className: `tag ${kind}` }, `${kind}: ${words(name)}`)),
      element("p", { className: "quiet clipped" }, event.output));
  } else if (event.kind === "agent" && event.state !== "working") {
    line("#log", event.state === "failed" ? "bad" : "", bold(`${event.agent}: ${event.state}`), sanitised(event.html));
  } else if (event.kind === "damage") {
    line("#log", "bad", bold("Damage: "), event.detail);
  } else if (event.kind === "guard" && event.tool) {
    line("#log", "good", bold("Guard: "), event.detail);
  } else if (event.kind === "decision") {
    line("#log", "", bold(event.approved ? "You approved." : "You rejected."));
  } else if (event.kind === "pipeline") {
    line("#log", event.state === "failed" ? "bad" : "quiet", `Run ${event.run.slice(4)}: ${event.state}`);
  }
}

// Broken by damage or a failed agent; healthy again at the first call that works with no fault on, or a whole clean run.
function healthOf(events) {
  let health = ["idle", "Idle"];
  let harmed = false;
  for (const event of events) {
    const failure = event.kind === "damage" || (event.kind === "agent" && event.state === "failed");
    if (failure && !harmed) [health, harmed] = [["broken", `Broken: ${event.detail.split("\n").at(-1)}`], true];
    else if (event.kind === "pipeline" && event.state === "started") harmed = false;
    else if (event.kind === "call" && event.ok && !event.flags.faults.length) [health, harmed] = [["healthy", "Healthy"], false];
    else if (event.kind === "call" && !harmed && event.guarded.length) health = ["healthy", "A guard is holding"];
    else if (event.kind === "call" && !harmed && (event.fired.length || !event.ok)) health = ["strained", event.fired.length ? "A fault is firing" : "A call failed"];
    else if (event.kind === "call" && !harmed && health[0] !== "strained") health = ["healthy", "Healthy"];
  }
  return health;
}
