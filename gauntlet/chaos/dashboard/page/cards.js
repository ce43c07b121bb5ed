function drawCards(state) {
  redraw("#cards", state.modes, () => state.modes.map(card));
  for (const { name } of state.modes) {
    const found = $(`#card-${name}`);
    const mark = state.marks[name] ?? "";
    Object.assign(found.querySelector("small"), { textContent: mark, className: mark });
    found.querySelector(".fault").ariaChecked = state.faults.includes(name);
    found.querySelector(".guard").ariaChecked = state.guards.includes(name);
    found.classList.toggle("armed", state.faults.includes(name));
  }
}

function card({ name, story, failure, defence }) {
  const toggle = (which) => element("button", {
    className: `switch ${which}`,
    role: "switch",
    ariaLabel: `${words(name)} ${which}`,
    onclick: once((click) => order("switch", { switch: which, mode: name, on: click.currentTarget.ariaChecked !== "true" })),
  }, which);
  return element("article", { id: `card-${name}`, className: "tile card" },
    element("h3", {}, words(name), element("small", {})),
    element("p", {}, story, " ", element("span", { className: "quiet" }, failure)),
    element("p", { className: "defence" }, element("b", {}, "Guard: "), defence),
    element("div", { className: "bar" }, toggle("fault"), toggle("guard")));
}

let spinning;
function spin() {
  stopSpinning();
  $("#cards").classList.add("spinning");
  spinning = setTimeout(() => {
    stopSpinning();
    order("roulette");
  }, 700);
}

function stopSpinning() {
  clearTimeout(spinning);
  $("#cards").classList.remove("spinning");
}

// A roulette that still spins would turn faults on after this order has turned them off.
function calm(action) {
  stopSpinning();
  order(action);
}
