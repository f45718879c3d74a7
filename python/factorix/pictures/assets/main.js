// Holds the findings, and keeps the board, the panel and the address in step with them.

function start(data) {
  const model = new Model(data), { variables } = model;
  const saved = new Map(variables.filter((v) => v.finding !== null).map((v) => [v, v.finding]));
  const hasAddress = location.protocol !== "about:"; // in a notebook it has none
  const earlier = [];
  data.title ||= hasAddress ? decoded(location.pathname.split("/").pop()).replace(/\.html?$/i, "") : "Model";
  let findings = new Map(), written = null;

  const actions = {
    toggle(v, s) {
      const next = new Map(findings);
      if (findings.get(v) === s) next.delete(v);
      else next.set(v, s);
      enter(next);
      if (document.activeElement === document.body) board.cards.get(v).rows[s].button.focus({ preventScroll: true });
    },
    describe: (v) => (v.comment ? panel.describe(v.title, v.comment) : panel.describe(data.title, data.comment)),
    visit(v) {
      byId("search").value = "";
      search();
      board.bringIntoView(v);
      board.cards.get(v).rows[0].button.focus({ preventScroll: true });
    },
  };
  const panel = new Panel(model, actions), board = new Board(data, model, actions);

  function show(problems = []) {
    const answer = model.solve(findings), clash = answer.p ? new Map() : model.clash(findings);
    for (const [v, card] of board.cards) {
      card.show(answer.p, findings.get(v), clash.has(v));
      card.whole.classList.toggle("target", v === panel.target);
    }
    board.magnify();
    panel.show(findings, answer, clash, problems);
    byId("undo").disabled = !earlier.length;
    byId("clear").disabled = !findings.size;
  }

  function enter(next, undoable = true) {
    if (undoable) earlier.push(findings);
    findings = next;
    show();
    if (!hasAddress) return;
    location.hash = addressOf(findings) || (saved.size ? "&" : ""); // an empty address means the saved findings
    written = location.hash;
  }

  function followAddress() {
    if (location.hash === written) return;
    if (written !== null) earlier.push(findings);
    written = location.hash;
    const read = written ? readAddress(written.slice(1), variables) : { findings: saved };
    findings = read.findings;
    show(read.problems);
  }

  let matches = [];
  function search() {
    const wanted = byId("search").value.trim().toLowerCase(), holds = (text) => text.toLowerCase().includes(wanted);
    const named = variables.filter((v) => holds(v.name) || holds(v.title));
    const found = new Set([...named, ...variables.filter((v) => holds(v.comment) || v.stateTitles.some(holds))]);
    for (const [v, card] of board.cards) card.whole.classList.toggle("unmatched", !found.has(v));
    byId("matches").textContent = wanted ? `${found.size} found` : "";
    matches = wanted ? [...found] : [];
  }

  byId("search").oninput = search;
  byId("search").onkeydown = (event) => {
    if (event.key !== "Enter" || !matches.length) return;
    matches.push(matches.shift());
    board.bringIntoView(matches.at(-1));
    actions.describe(matches.at(-1));
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    byId("search").focus();
  });
  byId("undo").onclick = () => enter(earlier.pop(), false);
  byId("clear").onclick = () => enter(new Map());
  byId("target").onchange = () => show();
  addEventListener("hashchange", followAddress);
  document.title = byId("title").textContent = data.title;
  panel.describe(data.title, data.comment);
  followAddress();
}

start(JSON.parse(byId("model").textContent));
