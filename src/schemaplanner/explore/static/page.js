// Every text enters the page through `element`, as a text node.

const $ = (id) => document.getElementById(id);
const FIELDS = ["query", "source", "effect", "concepts", "arguments"];
const COLOURS = 8;

let catalog;
let offset = 0;
let colours = new Map(); // a piece of the request -> its class

/** Direction overrides and controls are spelled out: they could make one id look like another. */
const inert = (text) =>
  String(text).replace(/[\0-\x08\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

function element(name, classes, ...children) {
  const node = document.createElement(name);
  if (classes) node.className = classes;
  node.append(...children.flat().filter(Boolean).map((child) => (child instanceof Node ? child : inert(child))));
  return node;
}

const span = (classes, ...children) => element("span", classes, ...children);
const code = (text) => element("code", "", text);
const heading = (text) => element("h3", "", text);
const badge = (text, classes = text) => span(`badge ${classes}`, text);
const figure = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((a, b) => a + b, 0);

function table(headers, rows) {
  const row = (name, cells) => element("tr", "", cells.map((cell) => element(name, "", cell)));
  return element("table", "", row("th", headers), rows.map((cells) => row("td", cells)));
}

// ---- Asking the server

const pending = {};

/** A newer question of the same kind cancels the older one, so that answers never arrive out of order. */
async function ask(name, question = {}) {
  pending[name]?.abort();
  const { signal } = (pending[name] = new AbortController());
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(question), signal }).catch((error) => {
    throw signal.aborted ? error : new Error("The server does not answer. Is `schemaplanner explore` still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function request() {
  const chosen = (id) => ($(id).value ? [$(id).value] : []);
  const concepts = $("concepts").value.split(",").map((text) => text.trim()).filter(Boolean);
  const [query, values] = [$("query").value, $("arguments").value];
  return { query, concepts, arguments: values, sources: chosen("source"), effects: chosen("effect") };
}

async function attempt(action) {
  try {
    await action();
    $("error").hidden = true;
  } catch (error) {
    if (error.name === "AbortError") return;
    $("error").textContent = inert(error.message);
    $("error").hidden = false;
  }
}

// ---- Scores

// A named or preferred endpoint gets so many points that no other part would be visible beside them.
const isPinned = (points) => points >= catalog.pinned / 2;
const length = (part) => (isPinned(part.points) ? 0 : Math.abs(part.points));
const points = (value) => span("number", isPinned(Math.abs(value)) ? "pinned" : figure(value));
const piece = (part) => (part.signal === "prior" || !part.asked ? "" : part.asked);

function colour(text) {
  if (text && !colours.has(text)) colours.set(text, `c${colours.size % COLOURS}`);
  return text ? colours.get(text) : "prior";
}

const key = (text) => span(`key ${colour(text)}`, text || "priors");

function bar(parts, full) {
  return span("bar", parts.filter(length).map((part) => {
    const segment = span(part.points < 0 ? "penalty" : colour(piece(part)));
    segment.style.width = `${(100 * length(part)) / full}%`;
    segment.title = inert(`${part.signal} ${part.asked} → ${part.matched}: ${figure(part.points)}`);
    return segment;
  }));
}

const title = (name, endpoint) =>
  span("title", element(name, "", endpoint.id), badge(endpoint.effect), endpoint.deprecated && badge("deprecated"));

// ---- The hits

async function search() {
  const filled = FIELDS.filter((id) => $(id).value).map((id) => [id, $(id).value]);
  history.replaceState(null, "", `#${new URLSearchParams(filled)}`);
  pending.endpoint?.abort();
  const empty = !["query", "concepts", "arguments"].some((id) => $(id).value.trim());
  $("intro").hidden = !empty;
  if (empty) {
    pending.hits?.abort();
    $("results").hidden = true;
    return;
  }
  const result = await ask("hits", { ...request(), offset });
  showHits(result);
  const chosen = $("expected").value.trim() || result.hits[0]?.id;
  if (chosen) await choose(chosen);
  else $("detail").hidden = true;
}

function showHits(result) {
  colours = new Map();
  const full = Math.max(1, ...result.hits.map((hit) => sum(hit.parts.map(length))));
  $("hits").replaceChildren(...result.hits.map((hit, position) => {
    const button = element("button", "",
      span("number quiet", figure(offset + position + 1)), title("code", hit), points(hit.score),
      span("about quiet", hit.summary || hit.route), bar(hit.parts, full));
    button.value = hit.id;
    button.onclick = () => {
      $("expected").value = "";
      attempt(() => choose(hit.id));
    };
    return element("li", "", button);
  }));

  const notes = [...result.warnings];
  if (result.unmatched.length) notes.push(`Unmatched words: ${result.unmatched.join(", ")}`);
  if (!result.confident) {
    const names = catalog.sources.slice(0, 12).map(([name]) => name).join(", ");
    const more = catalog.sources.length > 12 ? ` and ${figure(catalog.sources.length - 12)} more` : "";
    notes.push(`${result.total ? "Even the best match is weak" : "Nothing matches"}. The sources are ${names}${more}.`);
  }
  const hasPriors = result.hits.some((hit) => hit.parts.some((part) => !piece(part)));
  $("verdict").replaceChildren(
    result.confident ? badge("confident") : badge("not confident", "doubtful"),
    ...[...colours.keys(), ...(hasPriors ? [""] : [])].map(key),
    ...notes.map((note) => element("p", "quiet", note)));

  const end = offset + result.hits.length;
  $("range").textContent = result.hits.length ? `${figure(offset + 1)}–${figure(end)} of ${figure(result.total)}` : "";
  $("previous").disabled = offset === 0;
  $("next").disabled = end >= result.total;
  $("results").hidden = false;
}

// ---- The chosen endpoint

async function choose(id) {
  let endpoint;
  try {
    endpoint = await ask("endpoint", { ...request(), id });
  } catch (error) {
    if (error.name !== "AbortError") $("detail").hidden = true;
    throw error;
  }
  for (const button of $("hits").querySelectorAll("button")) button.ariaCurrent = button.value === endpoint.id;
  $("detail").replaceChildren(...[
    title("h2", endpoint),
    element("p", "quiet", [endpoint.route, endpoint.summary].filter(Boolean).join(" · ")),
    ...(endpoint.winner ? whyItLost(endpoint) : []),
    ...scoreParts(endpoint),
    ...plannedCall(endpoint),
  ].filter(Boolean));
  $("detail").hidden = false;
}

function whyItLost({ winner, ...loser }) {
  const earned = (endpoint, text) => sum(endpoint.parts.filter((part) => piece(part) === text).map((part) => part.points));
  const rows = [...new Set([...winner.parts, ...loser.parts].map(piece))]
    .map((text) => [text, earned(loser, text), earned(winner, text)])
    .filter(([, ours, theirs]) => ours !== theirs)
    .sort(([, a, b], [, c, d]) => a - b - (c - d));
  const gap = winner.score - loser.score;
  const cause =
    loser.score <= 0 ? "Nothing in the request matches it. First is "
    : loser.rank === null ? "The filters leave it out. First is "
    : isPinned(gap) ? "The request names or prefers "
    : gap > 0 ? `It is ${counted(gap, "point")} behind `
    : "Its score is no lower, but the order puts it after ";
  return [
    heading("Why it lost"),
    element("p", "", cause, code(winner.id), "."),
    rows.length && table(
      ["asked", ...["this one", "first hit", "difference"].map((text) => span("number", text))],
      rows.map(([text, ours, theirs]) => {
        const difference = points(ours - theirs);
        difference.classList.add(ours < theirs ? "behind" : "ahead");
        return [key(text), points(ours), points(theirs), difference];
      })),
  ];
}

function scoreParts({ score, rank, parts, unmatched }) {
  const full = Math.max(1, ...parts.map(length));
  return [
    heading(`Score ${figure(score)} · ${rank ? `rank ${figure(rank)}` : "not among the hits"}`),
    parts.length && table(
      ["asked", "signal", "matched", "", span("number", "points")],
      parts.map((part) => [
        span(`key ${colour(piece(part))}`, part.asked), part.signal, span("quiet", part.matched), bar([part], full), points(part.points),
      ])),
    unmatched.length && element("p", "quiet", `It does not match: ${unmatched.join(", ")}`),
  ];
}

function plannedCall({ call, warnings, alternatives }) {
  const rows = [
    ...Object.entries(call.arguments).map(([name, value]) =>
      [code(name), code(value), span("quiet", call.origins[name])]),
    ...call.missing.map((name) => [code(name), badge("missing"), span("quiet", "required")]),
  ];
  return [
    heading("Planned arguments"),
    rows.length ? table(["name", "value", "origin"], rows) : element("p", "quiet", "None."),
    ...call.unbound_constraints.map((text) => element("p", "doubtful", `No argument or field expresses “${text}”.`)),
    ...warnings.map((warning) => element("p", "doubtful", warning)),
    alternatives.length && element("p", "doubtful", `Ambiguous: these are nearly as likely: ${alternatives.join(", ")}`),
    heading("Response fields to keep"),
    call.fields.length ? element("p", "chips", call.fields.map(code)) : element("p", "quiet", "The whole response."),
  ];
}

// ---- Wiring

function turnTo(start) {
  offset = start;
  attempt(search);
}

function restore() {
  const saved = new URLSearchParams(location.hash.slice(1));
  for (const id of FIELDS) $(id).value = saved.get(id) ?? "";
  turnTo(0);
}

function option(value, label) {
  return Object.assign(element("option", "", label), { value });
}

await attempt(async () => {
  catalog = await ask("catalog");
  const endpoints = sum(catalog.sources.map(([, count]) => count));
  $("catalog").textContent = `${counted(endpoints, "endpoint")} in ${counted(catalog.sources.length, "source")}`;
  for (const [name, count] of catalog.sources) $("source").append(option(name, `${name} (${figure(count)})`));

  let typing;
  $("request").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(turnTo, 80, 0);
  };
  $("request").onsubmit = (event) => event.preventDefault();
  $("previous").onclick = () => turnTo(Math.max(0, offset - catalog.page));
  $("next").onclick = () => turnTo(offset + catalog.page);
  $("choose").onsubmit = (event) => {
    event.preventDefault();
    attempt(search);
  };
  $("expected").oninput = () => attempt(async () => {
    const ids = await ask("ids", { id: $("expected").value });
    $("ids").replaceChildren(...ids.map((id) => option(id, "")));
  });
  window.onhashchange = restore;
  if ($("query").value) turnTo(0); // typed while the catalog was loading
  else restore();
});
