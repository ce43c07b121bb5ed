// The scripts are joined into one module, in the order that server.py lists them.
const $ = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ token, ...query })}`;
const words = (name) => name.replaceAll("_", " ");

// Children that are strings become text nodes, so nothing from a tool is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// Only for Markdown that the server rendered with HTML, links and images switched off.
const sanitised = (html) => element("div", { className: "markdown", innerHTML: html });

async function order(action, details = {}) {
  const response = await fetch(address("/order"), { method: "POST", body: JSON.stringify({ action, ...details }) });
  showProblem(response.ok ? "" : await response.text());
}

function showProblem(text) {
  Object.assign($("#problem"), { textContent: text, hidden: !text });
}

// Redrawing a button in the middle of a click would lose the click.
const drawn = new Map();
function redraw(selector, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(selector) !== key) $(selector).replaceChildren(...draw());
  drawn.set(selector, key);
}
