const EVENTS_KEPT = 2000;
let state = null;
let events = [];

function draw() {
  const phase = location.hash.slice(1) || "load";
  document.body.className = phase;
  for (const section of document.querySelectorAll("[data-in]")) section.hidden = !section.dataset.in.includes(phase);
  for (const button of document.querySelectorAll("[data-phase]")) button.ariaCurrent = button.dataset.phase === phase;
  if (!state) return;
  // With the user's own agent there are no runs, so the gauges start again at each switch.
  const starts = (event) => (state.pipeline ? event.kind === "pipeline" && event.state === "started" : event.kind === "switch");
  const run = events.slice(Math.max(0, events.findLastIndex(starts)));
  const [className, textContent] = healthOf(events);
  Object.assign($("#health"), { className, textContent, title: textContent });
  drawSetup(state);
  drawLive(state, run);
  drawGauges(state, run);
  drawCards(state, run);
  if (phase === "audit") drawAudit(state, events);
}

const stream = new EventSource(address("/events"));
stream.onopen = () => showProblem("");
stream.onerror = () => showProblem("The gateway has stopped. What you see is its last state.");
stream.onmessage = (message) => {
  const update = JSON.parse(message.data);
  const fresh = update.events.filter((event) => event.seq > (events.at(-1)?.seq ?? 0));
  fresh.forEach(narrate);
  state = update.state;
  events = [...events, ...fresh].slice(-EVENTS_KEPT);
  draw();
};

for (const button of document.querySelectorAll("[data-phase]")) button.onclick = () => (location.hash = button.dataset.phase);
for (const selector of ["#kind", "#mode", "#text"]) $(selector).oninput = draw;
$("#start").onclick = () => order("run", { single: $("#single").checked, repeat: $("#repeat").checked });
$("#stop").onclick = () => order("stop");
$("#calm").onclick = () => order("calm");
$("#roulette").onclick = spin;
addEventListener("hashchange", draw);
draw();
