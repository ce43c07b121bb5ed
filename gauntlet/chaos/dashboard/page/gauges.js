function drawGauges({ gauges }) {
  for (const [name, { text, alarm, share, bars }] of Object.entries(gauges)) {
    $(`#${name} strong`).textContent = text;
    $(`#${name}`).classList.toggle("alarm", alarm);
    if (bars) redraw(`#${name} svg`, bars, () => bars.map(bar));
    else $(`#${name} i`).style.width = `${share * 100}%`;
  }
}

function bar(share, index) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  const height = 1 + 29 * share;
  for (const [name, value] of Object.entries({ x: index * 5, y: 30 - height, width: 4, height })) made.setAttribute(name, value);
  return made;
}
