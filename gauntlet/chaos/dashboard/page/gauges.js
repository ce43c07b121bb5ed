const AVALANCHE_GAP_MS = 200;
const CHART_MS = 4000;

function gauge(selector, text, share, alarmed) {
  $(`${selector} strong`).textContent = text;
  $(selector).classList.toggle("alarm", alarmed);
  if (share !== null) $(`${selector} i`).style.width = `${Math.min(100, share * 100)}%`;
}

function drawContext(run, calls) {
  const prompt = run.findLast((event) => event.kind === "prompt");
  const thousands = (characters) => `${(characters / 1000).toFixed(1)}k`;
  if (prompt?.window) {
    const share = prompt.characters / prompt.window;
    const text = `${share > 1 ? "OVERFLOW " : ""}${Math.round(share * 100)}% of ${thousands(prompt.window)}`;
    return gauge("#context", text, share, share > 1);
  }
  // Another model's window is not known, so the size is shown without a claim of overflow.
  const size = prompt?.characters ?? calls.reduce((sum, call) => sum + call.output_characters, 0);
  const overflowed = run.some((event) => event.kind === "agent" && /prompt overflowed/.test(event.detail));
  gauge("#context", `${overflowed ? "OVERFLOW " : ""}${thousands(size)} characters`, overflowed ? 1 : size / 128000, overflowed);
}

function drawRetries(run) {
  const byGuard = (event) => event.kind === "guard" && event.mode === "retry_storm";
  const retries = run.filter((event) => byGuard(event) || (event.kind === "call" && event.attempt > 1 && !event.guarded.length));
  const all = retries.map((event) => Date.parse(event.time));
  const times = all.filter((time) => time > all.at(-1) - CHART_MS);
  const avalanche = times.filter((time, index) => time - times[index - 1] < AVALANCHE_GAP_MS).length > 1;
  gauge("#retries", times.length ? `${times.length}, ${avalanche ? "an avalanche" : "spread out"}` : "none", null, avalanche);
  const columns = new Array(40).fill(0);
  for (const time of times) columns[Math.floor(((time - times[0]) / CHART_MS) * columns.length)] += 1;
  const tallest = Math.max(3, ...columns);
  $("#retries svg").replaceChildren(...columns.map((count, index) => {
    const bar = document.createElementNS("http://www.w3.org/2000/svg", "rect");
    const height = 1 + (29 * count) / tallest;
    for (const [name, value] of Object.entries({ x: index * 5, y: 30 - height, width: 4, height })) bar.setAttribute(name, value);
    return bar;
  }));
}

function drawLoop(calls, limit) {
  const identity = (call) => JSON.stringify([call.tool, call.input]);
  const executed = calls.filter((call) => call.executed);
  const repeats = executed.length - 1 - executed.findLastIndex((call) => identity(call) !== identity(executed.at(-1)));
  gauge("#loop", `${repeats > limit ? "LOOP " : ""}×${repeats}`, repeats / (limit + 1), repeats > limit);
}

function drawGauges(state, run) {
  const calls = run.filter((event) => event.kind === "call");
  drawContext(run, calls);
  drawRetries(run);
  drawLoop(calls, state.loop_limit);
}
