const KINDS = ["call", "fault", "guard", "damage", "decision", "switch", "route", "server", "agent", "pipeline", "prompt"];
const ROWS_SHOWN = 200;

function drawAudit(state, events) {
  const options = (names) => ["", ...names].map((value) => element("option", { value }, words(value) || "all"));
  redraw("#kind", KINDS, () => options(KINDS));
  redraw("#mode", state.modes, () => options(state.modes.map(({ name }) => name)));
  const [kind, mode, text] = ["#kind", "#mode", "#text"].map((selector) => $(selector).value);
  const chosen = events.filter(({ html, ...event }) =>
    (!kind || event.kind === kind) &&
    (!mode || [event.mode, ...(event.fired ?? []), ...(event.guarded ?? [])].includes(mode)) &&
    JSON.stringify(event).toLowerCase().includes(text.toLowerCase()));
  $("#export").href = address("/audit.json", { kind, mode, text });
  $("#count").textContent = chosen.length > ROWS_SHOWN ? `the latest ${ROWS_SHOWN} of ${chosen.length}` : `${chosen.length} records`;
  $("#rows").replaceChildren(...chosen.slice(-ROWS_SHOWN).reverse().map(row));
}

function row(event) {
  const { faults = [], guards = [] } = event.flags ?? {};
  const rest = ["approved", "server", "state", "route", "characters"].filter((key) => key in event);
  const switched = event.switch && `${words(event.mode)} ${event.switch} ${event.on ? "on" : "off"}`;
  const cells = [
    event.time.slice(11, 23),
    event.kind,
    event.agent,
    event.tool,
    event.input && JSON.stringify(event.input),
    event.output ?? event.detail ?? switched ?? rest.map((key) => `${key}: ${event[key]}`).join(", "),
    event.duration_ms?.toFixed(1),
    event.attempt,
    [...faults, ...guards.map((name) => `${name} guard`)].map(words).join(", "),
  ];
  const className = event.kind === "damage" || event.ok === false ? "bad" : "";
  return element("tr", { className }, ...cells.map((cell) => element("td", { title: cell ?? "" }, cell)));
}
