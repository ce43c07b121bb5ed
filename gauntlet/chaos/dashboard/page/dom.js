// The scripts are joined into one module, in the order that server.py lists them.
const $ = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ token, ...query })}`;
const words = (name) => name.replaceAll("_", " ");
const STOPPED = "The gateway has stopped. What you see is its last state.";

// Children that are strings become text nodes, so nothing from a tool is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// Only for Markdown that the server rendered with HTML, links and images switched off.
const sanitised = (html) => element("div", { className: "markdown", innerHTML: html });

// Gives null, and says why, if the server refuses or is gone.
async function ask(url, options) {
  try {
    const response = await fetch(url, options);
    const text = await response.text();
    if (response.ok) return text;
    showProblem(text);
  } catch {
    showProblem(STOPPED);
  }
  return null;
}

// One at a time, so that a tick reaches the server before the Run that follows it.
let lastOrder = Promise.resolve();
function order(action, details = {}) {
  lastOrder = lastOrder.then(async () => {
    const body = JSON.stringify({ action, ...details });
    if ((await ask(address("/order"), { method: "POST", body })) !== null) showProblem("");
  });
}

// The second click of a double click could land on another button, such as the next question's.
const once = (handle) => (click) => {
  if (click.detail < 2) handle(click);
};

function showProblem(text) {
  Object.assign($("#problem"), { textContent: text, hidden: !text });
}

const drawn = new Map();
function hasChanged(name, data) {
  const before = drawn.get(name);
  return drawn.set(name, JSON.stringify(data)).get(name) !== before;
}

// Redrawing a button in the middle of a click would lose the click.
function redraw(selector, data, draw) {
  if (hasChanged(selector, data)) $(selector).replaceChildren(...draw());
}

// Items that stay keep their nodes, and so their focus, selection and scroll.
function redrawList(selector, items, draw) {
  const list = $(selector);
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  for (const child of [...list.children]) if (!wanted.has(child.itemKey)) child.remove();
  let next = list.firstElementChild;
  for (const [itemKey, item] of wanted) {
    if (next?.itemKey === itemKey) next = next.nextElementSibling;
    else list.insertBefore(Object.assign(draw(item), { itemKey }), next);
  }
}
