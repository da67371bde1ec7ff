// Puts the page together.

function overview(side, label) {
  const { lines, tiles, findings, not_counted } = side.overview;
  return html("header", {}, html(label ? "h2" : "h1", { class: "program" }, label, side.profile.program.name || "profile"),
    html("p", { class: "soft" }, lines.join(" ")),
    html("dl", { class: "tiles" }, tiles.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)))),
    findings.length > 0 && html("div", { class: "note", id: "findings" }, html("h3", {}, "What stands out"), list(findings)),
    not_counted && html("p", { class: "soft" }, not_counted));
}

function conditionsSection(side) {
  const { run, program, machine, events } = side.profile;
  const started = new Date(run.started_unix_ms);
  const column = (title, body) => html("div", {}, html("h3", {}, title), body);
  return html("section", { id: "conditions" }, titled("h2", "Conditions and caveats", null, "How the figures were taken, and what it would take to repeat the run."),
    list(side.overview.caveats),
    html("div", { class: "columns" },
      column("Machine", facts([
        ["simulated by", machine.simulator], ["CPU", machine.cpu_model], ["CPUs", machine.cpus], ["threads per core", machine.threads_per_core],
        ["allowed CPUs", machine.affinity], ["CPU quota", machine.cgroup_cpu_quota], ["frequency governor", machine.governor],
        ["kernel", machine.kernel], ["hypervisor", machine.hypervisor], ["container", machine.container],
        ["load average", machine.load_average], ["perf_event_paranoid", machine.perf_event_paranoid],
      ])),
      column("Run", facts([
        ["started", run.started_unix_ms && !isNaN(started) ? `${started.toISOString().slice(0, 19).replace("T", " ")} UTC` : null],
        ["build", program.profile && `${program.profile}, opt-level ${program.opt_level}`], ["target", program.target],
        ["build id", program.build_id?.slice(0, 16)], ["processes", run.pids.length || null], ["migrations", run.migrations],
        ["sampling of calls", run.sampling], ["counters read by", run.read_path], ["clock", run.clock], ["perfscope", program.perfscope],
      ])),
      column("Events", facts(events.map(event => [event.name, { unavailable: "not counted", scaled: "counted in part, and scaled up", counted: "counted" }[event.status] + (event.source && event.status !== "unavailable" ? ` (${event.source})` : "")])))));
}

function themeButton() {
  const themes = ["auto", "light", "dark"];
  const onclick = () => {
    themes.push(themes.shift());
    document.documentElement.dataset.theme = themes[0];
    replace(button, `Theme: ${themes[0]}`);
  };
  const button = html("button", { class: "control", id: "theme", onclick }, "Theme: auto");
  return button;
}

function buildPage({ sides, comparison }) {
  state.scope = comparison?.diagnosis?.scope;
  const body = html("div"), links = html("span", { style: "display:contents" });
  let scopes;

  function show(index) {
    const side = sides[index];
    scopes = scopesSection(side, sides);
    const overTime = side.timeline ? seriesSection(side) : slowestSection(side);
    const outside = outsideSection(side);
    replace(body, overview(side, comparison && `${["A, before", "B, after"][index]}, in detail: `), scopes.element, flameSection(side, comparison && changesOf(comparison)),
      outside, overTime, conditionsSection(side));
    const sections = [["changes", "Changes", comparison], ["scopes", "Scopes", true], ["flame", "Flame graph", true],
      ["outside", "Outside scopes", outside], ["series", "Over time", overTime], ["conditions", "Conditions", true]];
    replace(links, sections.map(([id, text, isThere]) => isThere && html("a", { href: `#${id}` }, text)));
    sideButtons.forEach((button, at) => button.setAttribute("aria-pressed", at === index));
    drawPictures();
  }
  const sideButtons = (comparison ? ["Details of A", "Details of B"] : []).map((text, at) => html("button", { class: "control", onclick: () => show(at) }, text));
  document.title = printable(`${comparison ? comparison.title : sides[0].profile.program.name} · perfscope`);
  document.body.append(
    html("nav", {}, html("b", {}, "perfscope"), links, html("span", { class: "push" }, sideButtons, themeButton())),
    html("main", {}, comparison && comparisonSections(comparison, sides, name => scopes.select(name)), body));
  show(sides.length - 1);
  const placeStickyBars = () => document.documentElement.style.setProperty("--nav-height", `${document.querySelector("nav").offsetHeight}px`);
  placeStickyBars();
  addEventListener("resize", () => (placeStickyBars(), drawPictures()));
}

buildPage(JSON.parse(document.getElementById("data").textContent));
