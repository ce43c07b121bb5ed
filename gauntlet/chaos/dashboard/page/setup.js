const STRATEGIES = {
  namespace: "Every tool is named server_tool, so nothing collides.",
  keep_names: "Names stay as they are. Those that collide become server_tool.",
  first_match: "The first server in the config takes the name.",
  priority: "The server with the highest priority takes the name.",
  capability: "Each call goes to the server whose schema accepts its arguments.",
};

function drawSetup({ servers, collisions, route, routes }) {
  const chip = (name) => element("code", { className: Object.hasOwn(collisions, name) ? "chip clash" : "chip" }, name);
  redraw("#servers", [servers, collisions], () => servers.map((server) =>
    element("article", { className: `tile ${server.state}` },
      element("h3", {}, server.name, element("small", {}, server.state)),
      element("p", { className: "quiet" }, server.cause ?? (server.protocol && `MCP ${server.protocol}`)),
      ...server.tools.map(chip))));
  const clashes = Object.entries(collisions);
  redraw("#collisions", clashes, () => clashes.length
    ? clashes.map(([name, owners]) =>
      element("article", { className: "tile clashing" }, element("h3", {}, name), element("p", {}, `${owners.length} servers have a tool of this name: ${owners.join(", ")}.`)))
    : [element("p", { className: "quiet" }, "None.")]);
  redraw("#strategies", route, () => Object.entries(STRATEGIES).map(([name, story]) =>
    element("button", { className: "tile", ariaPressed: name === route, onclick: once(() => order("route", { route: name })) },
      element("h3", {}, words(name)), element("p", {}, story))));
  const destination = ([first, ...rest]) =>
    !rest.length ? first : route === "capability" ? [first, ...rest].join(" or ") : `${first} (hides ${rest.join(", ")})`;
  redraw("#routes", [route, routes], () => Object.entries(routes).map(([name, owners]) =>
    element("tr", {}, element("td", {}, chip(name)), element("td", {}, destination(owners)))));
}
