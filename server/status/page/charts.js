// Charts the server's samples of one job or view.

import { element } from "./dom.js";
import * as spell from "./spell.js";

const width = 300, height = 70, colours = 4;

// rateBetween is how fast a count rose between two samples. A count starts anew when a job does.
export function rateBetween(first, last, field) {
  return last?.At > first?.At ? Math.max(0, (1000 * (last[field] - first[field])) / (last.At - first.At)) : null;
}

export function charts(chosen) {
  const samples = chosen.History ?? [];
  const line = (name, valueAt, format) => ({
    name, format,
    points: samples.map((sample, i) => ({ at: sample.At, value: valueAt(sample, i) })).filter((p) => p.value != null),
  });
  const rateOf = (field) => (sample, i) => rateBetween(samples[Math.max(0, i - 3)], sample, field);
  const bySource = (field, format) => (chosen.Sources ?? []).map((source, i) =>
    line(source.Table, (sample) => sample.Sources?.[i]?.[field], (value) => format(value, source.Unit)));
  return [
    chart("Throughput", [line("rows in", rateOf("RowsIn"), spell.rate), line("rows out", rateOf("RowsOut"), spell.rate)]),
    chart("Lag", bySource("Lag", spell.lag)),
    chart("Watermarks", bySource("Watermark", spell.eventTime), { fromZero: false }),
    chart("State", [line("stored", (sample) => sample.StateBytes, spell.bytes)]),
  ];
}

function chart(title, allLines, { fromZero = true } = {}) {
  const lines = allLines.filter((line) => line.points.length > 0);
  if (lines.length === 0) {
    return element("figure", {}, element("figcaption", {}, title), element("p", { class: "faint" }, "Nothing yet."));
  }
  const points = lines.flatMap((line) => line.points);
  const times = points.map((p) => p.at), values = points.map((p) => p.value);
  const [from, to] = [Math.min(...times), Math.max(...times)];
  const [low, high] = [fromZero ? 0 : Math.min(...values), Math.max(...values)];
  const place = ({ at, value }) =>
    `${((width * (at - from)) / (to - from || 1)).toFixed(1)} ${(height * (1 - (value - low) / (high - low || 1))).toFixed(1)}`;
  const highest = lines.find((line) => line.points.some((p) => p.value === high));
  return element("figure", {},
    element("figcaption", {}, title, fromZero && element("span", { class: "faint" }, `up to ${highest.format(high)}`)),
    element("svg", { viewBox: `0 -2 ${width} ${height + 4}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      lines.map((line, i) => element("path", { class: `line${i % colours}`, d: `M${line.points.map(place).join("L")}` }))),
    element("div", { class: "axis faint" }, element("span", {}, spell.clock(from)), element("span", {}, spell.clock(to))),
    element("ul", {}, lines.map((line, i) =>
      element("li", { class: `line${i % colours}` }, `${line.name}: ${line.format(line.points.at(-1).value)}`))));
}
