const PHASES = [...document.querySelectorAll("[data-phase]")];
const RECONNECT_MS = 2000;
const state = {};

function draw() {
  const current = PHASES.find((button) => `#${button.dataset.phase}` === location.hash) ?? PHASES[0];
  const { phase } = current.dataset;
  document.body.className = phase;
  for (const section of document.querySelectorAll("[data-in]")) section.hidden = !section.dataset.in.split(" ").includes(phase);
  for (const button of PHASES) button.ariaCurrent = button === current;
  if (!state.health) return;
  const { level, text } = state.health;
  if (hasChanged("health", state.health)) Object.assign($("#health"), { className: level, textContent: text, title: text });
  drawSetup(state);
  drawLive(state);
  drawGauges(state);
  drawCards(state);
  if (phase === "audit") drawAudit(state);
}

function connect() {
  const socket = new WebSocket(`ws://${location.host}${address("/live")}`);
  socket.onopen = () => {
    showProblem("");
    drawn.clear();
  };
  socket.onmessage = (message) => {
    Object.assign(state, JSON.parse(message.data));
    draw();
  };
  socket.onclose = () => {
    showProblem(STOPPED);
    setTimeout(connect, RECONNECT_MS);
  };
}

function arrive() {
  $("#text").value = inAddress("search");
  draw();
}

function browse(changes) {
  changeAddress(changes);
  draw();
}

for (const button of PHASES) button.onclick = () => (location.hash = button.dataset.phase);
for (const [name, selector] of Object.entries(FILTERS)) $(selector).oninput = () => browse({ [name]: $(selector).value, before: "" });
for (const selector of ["#older", "#newer"]) $(selector).onclick = () => browse({ before: $(selector).value });
for (const name of ["single", "repeat"]) $(`#${name}`).onchange = (change) => order("choose", { [name]: change.target.checked });
$("#start").onclick = once(() => order("run"));
$("#stop").onclick = once(() => order("stop"));
$("#reset").onclick = once(() => calm("reset"));
$("#calm").onclick = once(() => calm("calm"));
$("#roulette").onclick = once(spin);
addEventListener("hashchange", arrive);
addEventListener("popstate", arrive);
setInterval(drawTimeLeft, 1000);
arrive();
connect();
