const FILTERS = { kind: "#kind", mode: "#mode", search: "#text" };
const COLUMNS = [...document.querySelectorAll("#records th")].map((head) => head.textContent);
const LIVE_PAUSE_MS = 250;

// The filters live in the address, so that a reload keeps them and each tab has its own.
const inAddress = (name) => new URLSearchParams(location.search).get(name) ?? "";
const given = (names) => Object.fromEntries(names.map((name) => [name, inAddress(name)]).filter(([, value]) => value));

function changeAddress(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
}

function drawOptions(name, values) {
  const all = [...new Set(["", ...values, inAddress(name)])];
  redraw(FILTERS[name], all, () => all.map((value) => element("option", { value }, words(value) || "all")));
  $(FILTERS[name]).value = inAddress(name);
}

let isFetching = false;
async function drawAudit(state) {
  const wanted = () => given([...Object.keys(FILTERS), "before"]);
  const isStill = (query) => JSON.stringify(query) === JSON.stringify(wanted());
  drawOptions("mode", state.modes.map(({ name }) => name));
  $("#export").href = address("/audit.json", given(Object.keys(FILTERS)));
  if (isFetching) return;
  isFetching = true;
  for (let query; hasChanged("audit", [(query = wanted()), state.log_size]); ) {
    const size = state.log_size;
    const answer = await ask(address("/rows", query));
    if (answer === null || !isStill(query)) continue;
    drawRows(JSON.parse(answer));
    // A busy gateway is not searched without a break.
    if (size !== state.log_size) await new Promise((resolve) => setTimeout(resolve, LIVE_PAUSE_MS));
  }
  isFetching = false;
}

function drawRows({ rows, count, kinds, older, newer, is_latest }) {
  drawOptions("kind", kinds);
  $("#count").textContent = count;
  $("#pages").hidden = is_latest && !older;
  Object.assign($("#older"), { disabled: !older, value: older ?? "" });
  Object.assign($("#newer"), { disabled: is_latest, value: newer ?? "" });
  redrawList("#rows", rows, row);
}

function row({ cells, bad }) {
  const unfold = (click) => {
    if (getSelection().isCollapsed) click.currentTarget.classList.toggle("unfolded");
  };
  const onkeydown = (press) => {
    if (press.key !== "Enter" && press.key !== " ") return;
    press.preventDefault();
    press.currentTarget.classList.toggle("unfolded");
  };
  return element("tr", { className: bad ? "bad" : "", tabIndex: 0, onclick: unfold, onkeydown }, ...cells.map((text, index) => {
    const cell = element("td", { title: text }, text);
    cell.dataset.column = COLUMNS[index];
    return cell;
  }));
}
