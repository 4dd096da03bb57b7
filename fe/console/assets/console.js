// The page asks for an overview every second and draws it.

import {count, duration, fill, html, plural, show, size, sum, svg, titled} from "./elements.js";
import {profileRows} from "./profile.js";
import {workloadRows} from "./workloads.js";

const REFRESH_MILLIS = 1000, HISTORY_POINTS = 60, GROUP_COLOURS = 6, MAPPED_TABLES = 8;
const SHARD_STATES = {c: "current", l: "lagging", o: "owned", "-": ""};

const byId = id => document.getElementById(id);

let session = null;
let timer = 0, refreshes = 0;
let groupNames = [];
let chosenCell = null;       // the user and table whose error is shown
let watched = null;          // the running query whose profile is shown
const scanRates = new Map(); // by backend: its latest report, and the rows a second since the one before
const histories = new Map(); // by group: rows scanned a second, oldest first

function colourOf(group) {
  const index = groupNames.indexOf(group);
  return index < 0 ? "" : `colour-${index % GROUP_COLOURS}`;
}

const groupChips = groups =>
  groups.length ? groups.map(group => html("span", `chip ${colourOf(group)}`, group))
                : [html("span", "chip", "every group")];

// ---- The map of groups ----

function scanRate(backend) {
  const last = scanRates.get(backend.address);
  if (!backend.alive) return 0;
  if (last?.reportedAt === backend.reportedAt) return last.rate;
  const rate = last ? 1000 * (backend.rowsScanned - last.rowsScanned) / (backend.reportedAt - last.reportedAt) : 0;
  scanRates.set(backend.address, {...backend, rate: Math.max(rate, 0)});
  return Math.max(rate, 0);
}

function recordLoad(group, backends) {
  histories.set(group, [...histories.get(group) ?? [], sum(backends, scanRate)].slice(-HISTORY_POINTS));
}

function loadChart(history, peak) {
  const first = HISTORY_POINTS - history.length, last = HISTORY_POINTS - 1;
  const line = history.map((rate, i) => `${first + i},${100 - 94 * rate / peak}`).join(" ");
  return svg("svg", {class: "chart", viewBox: `0 0 ${last} 101`, preserveAspectRatio: "none"},
    svg("title", {}, "Rows scanned a second, over the last minute. All groups share one scale."),
    svg("polygon", {points: `${first},101 ${line} ${last},101`}),
    svg("polyline", {points: line}));
}

function replicaRows(backend, tables) {
  const held = backend.replicas.map((letters, i) => ({letters, name: tables[i].name}))
                               .filter(({letters}) => /[^-]/.test(letters));
  const rows = held.slice(0, MAPPED_TABLES).map(({letters, name}) =>
    html("div", "replicas", titled(html("span", "name", name), name),
      html("span", "shards", [...letters].map(letter => html("i", `shard ${SHARD_STATES[letter]}`)))));
  const more = held.length - rows.length;
  return [...rows, more > 0 && html("div", "quiet", `and ${plural(more, "more table")}: see the filter below`)];
}

function backendCard(backend, tables) {
  const state = !backend.alive ? "down" : backend.queriesDisabled ? "queries disabled" : `${backend.running} running`;
  const memory = fill(html("progress", ""), {value: backend.memoryUsed, max: backend.memoryLimit}, []);
  return html("div", `backend ${backend.alive ? "" : "down"}`,
    html("div", "line", html("b", "address", backend.address), html("span", "quiet state", state)),
    backend.alive ? [memory, html("div", "line quiet",
                      html("span", "", `${size(backend.memoryUsed)} of ${size(backend.memoryLimit)} memory`),
                      html("span", "", `${size(backend.dataBytes)} stored`))]
                  : html("div", "bad", backend.error || "It has not connected."),
    replicaRows(backend, tables));
}

const figure = (value, caption) => html("div", "figure", html("b", "", value), html("span", "quiet", caption));

function groupCard(group, backends, tables, peak) {
  const alive = backends.filter(backend => backend.alive), history = histories.get(group);
  const card = html("article", `group panel ${colourOf(group)}`,
    html("div", "line", html("h3", "", group),
      html("span", alive.length < backends.length ? "bad" : "quiet",
        `${alive.length} of ${plural(backends.length, "backend")} up · ${plural(sum(alive, b => b.cores), "core")}`)),
    html("div", "load",
      figure(count(history.at(-1)), "rows scanned / s"),
      figure(size(sum(alive, backend => backend.memoryUsed)), "memory"),
      loadChart(history, peak)),
    html("div", "backends", backends.map(backend => backendCard(backend, tables))));
  card.style.flexGrow = backends.length;
  return card;
}

function drawGroups({backends, tables}) {
  byId("map").hidden = !backends;
  const members = group => backends.filter(backend => backend.group === group)
                                   .sort((a, b) => a.address.localeCompare(b.address, "en", {numeric: true}));
  const groups = backends ? groupNames : [];
  for (const group of groups) recordLoad(group, members(group));
  const peak = Math.max(1, ...groups.flatMap(group => histories.get(group)));
  show(byId("groups"), groups.length ? groups.map(group => groupCard(group, members(group), tables, peak))
                                     : [html("p", "empty", "No backend has joined yet.")]);
}

// ---- Frontends ----

function frontendRow({address, own, alive, leads, version, trouble, groups}) {
  return html("tr", "", html("td", "", address, own && html("span", "quiet", " (this one)")),
    html("td", alive ? "" : "bad", !alive ? "down" : leads ? "leader" : "follower"), html("td", "", groupChips(groups)),
    html("td", "number", alive ? `${version}` : ""), html("td", "bad", trouble));
}

function drawFrontends({frontends = []}) {
  byId("ensemble").hidden = frontends.length < 2;
  show(byId("frontends"), frontends.map(frontendRow));
}

// ---- Moving replicas ----

function progressRow(cells, reason, value, max, format) {
  return html("tr", "", cells.map(text => html("td", "", text)),
    reason ? html("td", "quiet", `Waiting: ${reason}`)
           : html("td", "", `${format(value)} of ${format(max)}`, fill(html("progress", ""), {value, max}, [])));
}

function moveRow({tables, shard, cause, from, to, bytes, bytesCopied, reason}) {
  const cells = [tables, `${shard ?? ""}`, cause.toLowerCase().replace("_", " "), from, to];
  return progressRow(cells, reason, bytesCopied, bytes, size);
}

function tableMoveRow({name, reshards, shards, rows, rowsDone, reason}) {
  const cells = [name, "all", reshards ? "resharding" : "new table group", "", plural(shards, "shard")];
  return progressRow(cells, reason, rowsDone, rows, count => plural(count, "row"));
}

function drawMoves({moves = [], tableMoves = [], moveCount = 0, bytesToMove = 0}) {
  byId("repair").hidden = moves.length + tableMoves.length === 0;
  byId("to-move").textContent = moveCount ? `${plural(moveCount, "shard")}, ${size(bytesToMove)} to go` : "";
  show(byId("moves"), [...tableMoves.map(tableMoveRow), ...moves.map(moveRow)]);
}

// ---- Workloads and their queries ----

function drawWorkloads({workloads}) {
  byId("admission").hidden = !workloads;
  if (!workloads) return;
  byId("bad-tree").textContent = workloads.refusal && `The last reload was refused: ${workloads.refusal}`;
  show(byId("workloads"), workloadRows(workloads, colourOf));
}

async function kill({connection, started}) {
  byId("outcome").textContent = await call("kill", {connection, started})
    .then(() => `Killed the query of connection ${connection}.`, error => error.message);
  refresh();
}

function queryRow(query) {
  const button = Object.assign(html("button", "kill", "Kill"), {onclick: () => kill(query)});
  return html("tr", "", html("td", "user", query.user), html("td", "", groupChips(query.groups)),
    html("td", "workload"), html("td", "time"), html("td", "statement", html("code", "", query.sql)),
    html("td", "actions", html("button", "watch", "Profile"), button));
}

// A row lasts as long as its query, so that its button never comes to mean another.
function drawQueries({queries}) {
  const body = byId("queries"), ended = new Map([...body.rows].map(row => [row.dataset.key, row]));
  for (const query of queries) {
    const key = `${query.connection} ${query.started}`, row = ended.get(key) ?? body.appendChild(queryRow(query));
    ended.delete(key);
    row.dataset.key = key;
    row.querySelector(".time").textContent = duration(query.millis);
    show(row.querySelector(".workload"),
      [html("span", "", query.workload ?? ""), html("span", "queued", query.waiting ? "waiting" : "")]);
    Object.assign(row.querySelector(".watch"), {disabled: !query.query || query.waiting, onclick: () => watch(query)});
    row.querySelector(".kill").disabled = query.killed;
  }
  for (const row of ended.values()) row.remove();
  byId("running").hidden = queries.length === 0;
  byId("idle").hidden = queries.length > 0;
}

// ---- Who can read what ----

const cellKey = (user, table) => JSON.stringify([user.name, user.host, table.name]);

function accessCell(user, table, {verdict, error}) {
  if (verdict === "reads") return html("td", "reads", "✓ reads");
  if (verdict === "denied") return html("td", "denied", "no privilege");
  const button = titled(html("button", "", "no queryable replicas"), error);
  button.dataset.key = cellKey(user, table);
  return html("td", "stranded", button);
}

function drawReason() {
  const button = [...byId("access").querySelectorAll("button")].find(button => button.dataset.key === chosenCell);
  Object.assign(byId("reason"), {hidden: !button, textContent: button?.title ?? ""});
}

function drawAccess({tables, users, tableCount, userCount}) {
  const heading = user => html("th", "",
    html("div", "user", user.name, user.host !== "%" && html("span", "quiet", `@${user.host}`)),
    groupChips(user.groups));
  const row = (table, i) => html("tr", "",
    html("th", "", html("span", "table", table.name), html("span", "quiet rows", plural(table.rows, "row"))),
    users.map(user => accessCell(user, table, user.access[i])));
  show(byId("access"), [html("tr", "", html("th", ""), users.map(heading)), ...tables.map(row)]);
  const part = (shown, all, noun) => (shown < all ? `${shown} of ` : "") + plural(all, noun);
  byId("shown").textContent = `${part(tables.length, tableCount, "table")}, ${part(users.length, userCount, "user")}`;
  drawReason();
}

// ---- Profiles ----

function drawPlan(plan) {
  show(byId("operators"), plan ? profileRows(plan, colourOf) : []);
  byId("profile").hidden = !plan;
  byId("no-profile").hidden = !!plan;
}

async function openProfile(id) {
  watched = null;
  byId("watched").hidden = true;
  drawPlan(await call("profile", {id}).then(({plan}) => plan, () => null));
}

// Once the query has ended, its last profile stays.
async function drawWatched() {
  const query = watched;
  if (!query) return;
  const {plan, message} = await call("profile", {query: query.query}).catch(error => error);
  if (query !== watched) return;
  Object.assign(byId("watched"), {hidden: false, textContent: plan ? `Live: ${query.sql}` : message});
  if (plan) drawPlan(plan);
  else watched = null;
}

function watch(query) {
  watched = query;
  drawWatched().then(() => byId("profile").scrollIntoView({behavior: "smooth", block: "nearest"}));
}

// Follows the newest, unless an older one was chosen.
function drawProfiles({profiles}) {
  const list = byId("profiles"), before = list.value, wasNewest = list.selectedIndex <= 0;
  if (list.options[0]?.value === profiles[0]?.id.toString()) return;
  list.replaceChildren(...profiles.map(({id, user, sql}) => new Option(`${user}: ${sql}`, id)));
  if (!wasNewest && profiles.some(({id}) => id === Number(before))) list.value = before;
  list.hidden = profiles.length === 0;
  if (list.value !== before && !watched) openProfile(Number(list.value));
}

// ---- Talking to the frontend ----

async function call(name, body) {
  const headers = {"Content-Type": "application/json", "X-CSRF-Token": session?.csrfToken ?? ""};
  const response = await fetch(`console/${name}`, body && {method: "POST", headers, body: JSON.stringify(body)});
  if (response.ok) return response.json();
  if (session && [401, 403].includes(response.status)) location.reload(); // the login has ended or been replaced
  throw new Error(await response.text());
}

function drawHealth(trouble) {
  Object.assign(byId("health"), {className: trouble ? "bad" : "good", textContent: trouble || "Live"});
}

function draw(overview) {
  groupNames = [...new Set(overview.backends?.map(backend => backend.group))].sort();
  const down = (nodes = [], noun) => {
    const dead = nodes.filter(node => !node.alive).length;
    return dead && `${plural(dead, noun)} down`;
  };
  drawHealth([down(overview.frontends, "frontend"), down(overview.backends, "backend")].filter(Boolean).join(", "));
  drawFrontends(overview);
  drawGroups(overview);
  drawMoves(overview);
  drawWorkloads(overview);
  drawQueries(overview);
  drawAccess(overview);
  drawProfiles(overview);
  drawWatched();
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++refreshes, filters = {tables: byId("table-filter").value, users: byId("user-filter").value};
  const overview = await call("overview", filters).catch(() => null);
  if (turn !== refreshes) return;
  timer = setTimeout(refresh, REFRESH_MILLIS);
  if (overview) draw(overview);
  else drawHealth("The frontend does not answer");
}

function enter(opened) {
  session = opened;
  byId("login").reset();
  byId("login").hidden = true;
  byId("console").hidden = false;
  byId("viewer").textContent = session.user;
  byId("version").textContent = session.version;
  refresh();
}

byId("login").onsubmit = event => {
  event.preventDefault();
  call("login", Object.fromEntries(new FormData(event.target)))
    .then(enter, error => { byId("refusal").textContent = error.message; });
};
byId("logout").onclick = () => call("logout", {}).then(() => location.reload());
byId("table-filter").oninput = byId("user-filter").oninput = refresh;
byId("profiles").onchange = event => openProfile(Number(event.target.value));
byId("access").onclick = event => {
  chosenCell = event.target.dataset.key;
  drawReason();
};
call("session").then(enter, () => { byId("login").hidden = false; });
