// Puts the page together.

function overview(side, label) {
  const { run, program, overhead } = side.profile;
  const cpu = run.user_ns == null || run.system_ns == null ? null : run.user_ns + run.system_ns;
  const switches = run.voluntary_switches == null ? null : run.voluntary_switches + run.involuntary_switches;
  const tiles = [
    ["elapsed", run.elapsed_ns ? duration(run.elapsed_ns) : null],
    ["CPU", cpu == null ? null : duration(cpu)],
    ["of it in the kernel", cpu ? percent(run.system_ns / cpu) : null],
    ["threads", run.threads ? integer(run.threads) : null],
    ["context switches", switches == null ? null : integer(switches)],
    ["overhead, subtracted", cpu && overhead.total_ns ? `≥ ${percent(Math.min(1, overhead.total_ns / cpu)).replace("<0.1", "0")}` : null],
  ].filter(([, value]) => value != null);
  const ending = { exit: null, "": null, snapshot: "It was still running.", interval: "It was killed, or is still running." };
  const lines = [...side.header.slice(2), run.ended_by in ending ? ending[run.ended_by] : `It was ended by ${run.ended_by}.`].filter(Boolean);
  return html("header", {}, html("h1", {}, label, program.name || "profile"),
    lines.map(line => html("p", { class: line.includes("debug build") ? "doubt" : "soft" }, line)),
    html("dl", { class: "tiles" }, tiles.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)))),
    side.profile.notes.length > 0 && html("div", { class: "note" }, list(side.profile.notes)));
}

function conditionsSection(side) {
  const { run, program, machine, events } = side.profile;
  const started = new Date(run.started_unix_ms);
  const column = (title, body) => html("div", {}, html("h3", {}, title), body);
  return html("section", { id: "conditions" }, html("div", { class: "bar" }, html("h2", {}, "Conditions and caveats")),
    side.caveats.length > 0 && html("div", { class: "note" }, list(side.caveats)),
    html("div", { class: "columns" },
      column("Machine", facts([
        ["CPU", machine.cpu_model], ["CPUs", machine.cpus], ["threads per core", machine.threads_per_core],
        ["affinity", machine.affinity], ["CPU quota", machine.cgroup_cpu_quota], ["governor", machine.governor],
        ["kernel", machine.kernel], ["hypervisor", machine.hypervisor], ["container", machine.container],
        ["load average", machine.load_average], ["perf_event_paranoid", machine.perf_event_paranoid],
      ])),
      column("Run", facts([
        ["started", run.started_unix_ms && !isNaN(started) ? `${started.toISOString().slice(0, 19).replace("T", " ")} UTC` : null],
        ["build", program.profile && `${program.profile}, opt-level ${program.opt_level}`], ["target", program.target],
        ["build id", program.build_id?.slice(0, 16)], ["processes", run.pids.length || null], ["migrations", run.migrations],
        ["sampling", run.sampling], ["counters read by", run.read_path], ["clock", run.clock], ["perfscope", program.perfscope],
      ])),
      column("Events", facts(events.map(event => [event.name, event.status + (event.source && event.status !== "unavailable" ? ` (${event.source})` : "")])))));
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
  // What the reader chose, which outlasts a change of side.
  const state = { unit: "call", scope: comparison?.diagnosis?.scope };
  const body = html("div"), links = html("span", { style: "display:contents" });
  const times = comparison?.changes.filter(change => change.metric === "time");
  const timeChanges = times && new Map(times.map(change => [change.scope, change]));
  let scopes;

  function show(index) {
    const side = sides[index];
    scopes = scopesSection(side, sides, state);
    replace(body, overview(side, comparison && `${"AB"[index]}: `), scopes.element, flameSection(side, state, timeChanges),
      side.timeline && seriesSection(side), conditionsSection(side));
    const sections = [["changes", "Changes", comparison], ["scopes", "Scopes", true], ["flame", "Flame graph", true],
      ["series", "Over time", side.timeline], ["conditions", "Conditions", true]];
    replace(links, sections.map(([id, text, isThere]) => isThere && html("a", { href: `#${id}` }, text)));
    sideButtons.forEach((button, at) => button.setAttribute("aria-pressed", at === index));
    drawPictures();
  }
  const sideButtons = (comparison ? ["A, before", "B, after"] : []).map((text, at) => html("button", { class: "control", onclick: () => show(at) }, text));
  document.title = printable(`${comparison ? VERDICTS[comparison.verdict][0] : sides[0].profile.program.name} · perfscope`);
  document.body.append(
    html("nav", {}, html("b", {}, "perfscope"), links, html("span", { class: "push" }, sideButtons, themeButton())),
    html("main", {}, comparison && comparisonSections(comparison, sides, name => scopes.select(name)), body));
  show(sides.length - 1);
  addEventListener("resize", drawPictures);
}

buildPage(JSON.parse(document.getElementById("data").textContent));
