// The list of jobs and views, and the sections about the chosen one that are text and tables.

import { rateBetween } from "./charts.js";
import { element, table } from "./dom.js";
import { busiest } from "./plan.js";
import * as spell from "./spell.js";

const partitionsShown = 100, rejectsShown = 20;
const moods = { running: "good", "catching up": "wary", retrying: "wary", failed: "bad" };

const health = (state) => element("span", { class: `health ${moods[state] ?? ""}` }, state);

export function list(summaries, chosenKey) {
  if (!summaries) return element("p", { class: "faint" }, "There is no job, materialized view or long query yet.");
  return element("ul", {}, summaries.map((one) => {
    const rate = rateBetween(one.Recent?.[0], one.Recent?.at(-1), "RowsIn");
    const facts = [one.Kind, rate !== null && spell.rate(rate), spell.bytes(one.StateBytes),
      one.Rejected > 0 && `${spell.roughly(one.Rejected)} rejected`];
    return element("li", {},
      element("a", { href: `#${encodeURIComponent(one.Key)}`, "aria-current": one.Key === chosenKey && "page" },
        element("strong", {}, one.Name), health(one.State),
        element("span", { class: "faint" }, facts.filter(Boolean).join(" · "))));
  }));
}

export function summary(chosen, operators, now) {
  const fact = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  const event = (name, mood, { At, Text }) => Text && element("p", { class: `event ${mood}` },
    element("strong", {}, At ? `${name}, ${spell.age(At, now)}: ` : `${name}: `), Text);
  const holder = chosen.Sources?.find((source) => source.HoldsWatermark);
  const slowest = holder?.Partitions > 1 && holder.Slowest ? ` (${holder.Slowest})` : "";
  return [
    element("h2", {}, chosen.Name, " ", health(chosen.State)),
    chosen.Error ? event("Error", "bad", { Text: chosen.Error }) : event("Last error", "wary", chosen.LastError),
    event("Last warning", "wary", chosen.LastWarning),
    element("dl", { class: "facts" },
      fact("Rows out", spell.count(chosen.RowsOut)),
      fact("Watermark", spell.eventTime(chosen.Watermark)),
      holder && fact("Held back by", holder.Table + slowest),
      operators.length > 0 && fact("Busiest operator", busiest(operators).Title),
      chosen.Checkpointed && fact("Last checkpoint", spell.age(chosen.Checkpointed, now))),
  ];
}

export function sources(all) {
  if (!all) return null;
  // Those that have not ended come first, and among them those that are furthest behind.
  const rank = (partition) => `${partition.Status === "ended"} ${spell.eventTime(partition.Watermark ?? 1)}`;
  const partitions = all.flatMap((source) => (source.PartitionList ?? []).map((p) => ({ ...p, Table: source.Table })))
    .sort((a, b) => rank(a).localeCompare(rank(b))).slice(0, partitionsShown);
  const total = all.reduce((sum, source) => sum + source.Partitions, 0);
  return [
    element("h3", {}, "Sources"),
    table("Sources", ["Source", "Rows", "Late", "Unreadable", "Lag", "Watermark"], all.map((source) => [
      [source.Table, source.HoldsWatermark && element("span", { class: "tag" }, "holds the watermark")],
      spell.count(source.Rows), spell.count(source.Late), spell.count(source.Unreadable),
      spell.lag(Math.max(0, source.Total - source.Done), source.Unit), spell.eventTime(source.Watermark),
    ])),
    total > 0 && element("details", {},
      element("summary", {}, `Files and partitions (${partitions.length} of ${spell.count(total)})`),
      table("Files and partitions", ["Source", "Partition", "Status", "Records", "Watermark"], partitions.map((p) =>
        [p.Table, p.Name, p.Status, spell.count(p.Records), spell.eventTime(p.Watermark)]))),
  ];
}

export function rejects(all) {
  return [
    element("h3", {}, "Recent rejects"),
    all?.length > 0
      ? table("Recent rejects", ["Time", "Source", "Place", "Reason", "Row"], all.slice(-rejectsShown).reverse().map((r) =>
        [spell.clock(r.At), r.Source, r.Place, r.Reason, element("code", {}, r.Text)]))
      : element("p", { class: "faint" }, "No row has been late or unreadable since this process started."),
  ];
}

export function verdicts(answer) {
  return [
    answer.Statement && element("p", {}, element("code", {}, answer.Statement)),
    answer.Error && element("p", { class: "event bad" }, answer.Error),
    answer.Rows ? table("Verdicts", answer.Columns, answer.Rows) : !answer.Error && element("p", {}, "It picks no row."),
    answer.More && element("p", { class: "faint" }, "There are more rows. Narrow the condition to see them."),
  ];
}
