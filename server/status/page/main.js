// Polls the server, and shows what it says.

import { charts } from "./charts.js";
import { element, show } from "./dom.js";
import { measure, plan } from "./plan.js";
import * as sections from "./sections.js";
import * as spell from "./spell.js";

const pollGap = 1000, pollTimeout = 5000;
const byId = (id) => document.getElementById(id);

let chosen = null, lastAnswer = null, paused = false, latestPoll = 0;

async function ask(path, options) {
  // A request may not carry the password of a URL such as http://user:password@host/.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function refresh() {
  const poll = ++latestPoll;
  const overview = await ask(`api/status?of=${location.hash.slice(1)}`, { signal: AbortSignal.timeout(pollTimeout) })
    .catch(() => null);
  if (poll !== latestPoll) return;
  document.body.classList.toggle("stale", !overview);
  if (!overview) {
    const since = lastAnswer ? ` The figures are from ${spell.clock(lastAnswer)}.` : "";
    show("connection", `Lost the connection to the server. Trying again.${since}`);
    return;
  }
  lastAnswer = new Date();
  show("connection");
  render(overview);
}

function render({ List, Chosen, Now }) {
  show("list", sections.list(List, Chosen?.Key));
  byId("main").hidden = !Chosen;
  if (Chosen && Chosen.Key !== chosen?.Key) {
    byId("why").hidden = Chosen.Kind !== "job" && Chosen.Kind !== "view";
    show("verdicts", byId("why").hidden && element("p", { class: "faint" },
      "Only a job or a materialized view can be asked here. Put EXPLAIN WHY (condition) before a query to ask it."));
  }
  chosen = Chosen;
  if (!chosen) return;
  const operators = measure(chosen, Now);
  document.title = `${chosen.Name} · streamsql`;
  show("summary", sections.summary(chosen, operators, Now));
  show("charts", charts(chosen));
  show("plan", plan(operators));
  show("sources", sections.sources(chosen.Sources));
  show("rejects", sections.rejects(chosen.Rejects));
}

async function explainWhy(event) {
  event.preventDefault();
  const { Key, Kind, Name } = chosen;
  show("verdicts", element("p", { class: "faint" }, "Asking…"));
  const body = JSON.stringify({ Kind, Name, Condition: byId("condition").value });
  const answer = await ask("api/why", { method: "POST", body }).catch((error) => ({ Error: error.message }));
  if (chosen?.Key === Key) show("verdicts", sections.verdicts(answer));
}

async function poll() {
  try {
    if (!paused && !document.hidden) await refresh();
  } finally {
    setTimeout(poll, pollGap);
  }
}

byId("why").addEventListener("submit", explainWhy);
byId("pause").addEventListener("click", () => {
  paused = !paused;
  byId("pause").setAttribute("aria-pressed", paused);
});
addEventListener("hashchange", refresh);
poll();
