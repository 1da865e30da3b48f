// Draws a plan as a tree, with each operator's inputs below it.

import { element } from "./dom.js";
import * as spell from "./spell.js";

const readingsKept = 4, nanosecondsPerMillisecond = 1e6;

// readings are the last few sets of operators of one run, from which the rates come.
let readings = [];

// measure returns the operators, each with its rates and its share of the time since a few readings ago. Busy is
// that time in nanoseconds or, without earlier readings, all its time.
export function measure(chosen, now) {
  const operators = chosen.Operators ?? [], run = `${chosen.Key} ${chosen.Started}`;
  readings = [...readings.filter((reading) => reading.run === run), { run, now, operators }].slice(-readingsKept);
  const span = chosen.Running ? now - readings[0].now : 0;
  if (span <= 0) return operators.map((operator) => ({ ...operator, Busy: operator.Time }));
  return operators.map((operator, i) => {
    const rise = (field) => Math.max(0, operator[field] - readings[0].operators[i][field]);
    return {
      ...operator, Busy: rise("Time"), Share: Math.min(1, rise("Time") / (span * nanosecondsPerMillisecond)),
      RateIn: (1000 * rise("RowsIn")) / span, RateOut: (1000 * rise("RowsOut")) / span,
    };
  });
}

// busiest returns the operator that has taken the most time lately or, if none has taken any, in all.
export function busiest(operators) {
  return operators.toSorted((a, b) => b.Busy - a.Busy || b.Time - a.Time)[0];
}

export function plan(operators) {
  if (operators.length === 0) return element("p", { class: "faint" }, "It has not run since this process started.");
  const inputsOf = Map.groupBy(operators, (operator) => operator.Parent), marked = busiest(operators);
  const level = (parent) => inputsOf.has(parent) && element("ul", {}, inputsOf.get(parent).map((operator) =>
    element("li", {}, card(operator, operator === marked), level(operator.ID))));
  return element("div", { class: "tree" }, level(0));
}

function card(operator, isBusiest) {
  const flow = (rows, rate) => (rate === undefined ? spell.roughly(rows) : `${spell.rate(rate)} (${spell.roughly(rows)})`);
  const fact = (name, value) => [element("dt", {}, name), element("dd", {}, value)];
  const hotKeys = (operator.HotKeys ?? []).map((hot) => `${hot.Key} (${spell.percent(hot.Share)})`).join("\n");
  const seconds = `${(operator.Time / 1e9).toFixed(2)} s`;
  return element("div", { class: isBusiest ? "operator busiest" : "operator" },
    element("h4", {}, operator.Title, isBusiest && element("span", { class: "tag" }, "busiest")),
    element("dl", {},
      fact("in", flow(operator.RowsIn, operator.RateIn)),
      fact("out", flow(operator.RowsOut, operator.RateOut)),
      fact("time", operator.Share === undefined ? seconds : `${spell.percent(operator.Share)} (${seconds})`),
      operator.LateRows > 0 && fact("late", spell.count(operator.LateRows)),
      (operator.Freeing || operator.StateBytes > 0) &&
        fact("state", `${spell.bytes(operator.StateBytes)} in ${spell.count(operator.StateRows)} rows`),
      operator.SpilledBytes > 0 && fact("spilled", spell.bytes(operator.SpilledBytes)),
      operator.Freeing && fact("freed", operator.Freeing),
      hotKeys && fact("hot keys", hotKeys)),
    operator.Details && element("details", {},
      element("summary", {}, "Details"), element("p", {}, operator.Details.join("\n"))));
}
