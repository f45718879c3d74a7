// The summary beside the board: the findings, their probability or their clash, the options and the next tests.

function buttonFor(text, act, label = text) {
  return Object.assign(element("button", { "aria-label": label }, text), { onclick: act });
}

const findingText = (v, s) => `${v.title} = ${v.stateTitles[s]}`;

/** Written from its logarithm, since many findings together can be rarer than a float can hold. */
function probabilityText(log) {
  const tens = log / Math.LN10;
  if (tens > -300) return tens > -3 ? percent(Math.min(Math.exp(log), 1)) : Math.exp(log).toExponential(2);
  return `${(10 ** (tens - Math.floor(tens))).toFixed(2)}e${Math.floor(tens)}`;
}

class Panel {
  constructor(model, actions) {
    Object.assign(this, { model, actions });
    model.variables.forEach((v, k) => v.role === "chance" && byId("target").append(element("option", { value: k }, v.title)));
    byId("decisions").hidden = !model.decisions.length;
  }

  get target() {
    return this.model.variables[byId("target").value];
  }

  describe(title, comment) {
    const about = byId("about");
    about.hidden = !comment;
    about.firstChild.textContent = title;
    about.lastChild.textContent = comment;
  }

  show(findings, { logZ, p }, clash, problems) {
    const { model, actions } = this;
    const remover = (prefix, suffix) => ([v, s]) =>
      buttonFor(prefix + findingText(v, s) + suffix, () => actions.toggle(v, s), `Clear ${findingText(v, s)}`);
    const soft = model.variables.filter((v) => v.likelihood);
    byId("findings").replaceChildren(
      ...[...findings].map(remover("", " ×")).map((button) => element("li", {}, button)),
      ...soft.map((v) => element("li", {}, `${v.title}: soft evidence ${v.likelihood.map(figure).join(" : ")}`)));
    byId("probability").textContent = !findings.size ? "None yet. Click a state to enter it."
      : `Probability of the findings${soft.length ? ", given the soft evidence" : ""}: ${p ? probabilityText(logZ - model.logTotal) : 0}`;
    byId("alert").replaceChildren(...problems.map((problem) => element("div", {}, problem)));
    if (!p) {
      const named = [...clash].map(([v, s]) => findingText(v, s)).join(" and ");
      byId("alert").append(`Impossible: the model rules out ${named}${clash.size > 1 ? " together" : ""}.`,
        ...[...clash].map(remover("Clear ", "")));
    }
    byId("options").replaceChildren(...(p ? model.decisions.flatMap((v) => this.options(v, findings)) : []));
    this.rankTests(findings, p);
  }

  options(decision, findings) {
    const heading = element("h3", {}, decision.title), obstacle = this.model.obstacle(decision, findings);
    if (obstacle && findings.size) return [heading, element("p", { class: "hint" }, obstacle)];
    const values = findings.size ? this.model.options(decision, findings) : decision.worth;
    const best = Math.max(...values.map((value) => value ?? -Infinity));
    const rows = values.map((value, s) => element("li", { class: value === best ? "best" : "" },
      buttonFor(decision.stateTitles[s] + (value === best ? " (best)" : ""), () => this.actions.toggle(decision, s)),
      element("span", { "data-utility": value ?? "" }, value === null ? "ruled out" : figure(value))));
    return [heading, element("ul", {}, ...rows)];
  }

  /** A target with many states takes many runs, so the work pauses to let the bars be drawn and clicks be heard. */
  rankTests(findings, p) {
    const list = byId("tests"), { target } = this, pause = 10, listed = 8, rounding = 1e-12;
    clearTimeout(this.pending);
    list.replaceChildren();
    byId("meaning").hidden = !target || !p;
    if (!target || !p) return;
    const work = this.model.tests(target, findings, p);
    const resume = () => {
      const start = performance.now();
      let step = work.next();
      while (!step.done && performance.now() - start < pause) step = work.next();
      if (!step.done) return void (this.pending = setTimeout(resume));
      const useful = step.value.filter(([, nats]) => nats > rounding).slice(0, listed);
      const own = p.subarray(target.first, target.first + target.states.length);
      const entropy = own.reduce((total, q) => (q > 0 ? total - q * Math.log(q) : total), 0);
      list.append(...useful.map(([v, nats]) => element("li", {}, buttonFor(v.title, () => this.actions.visit(v)),
        element("span", { "data-nats": nats, title: `${figure(nats)} nats` }, percent(Math.min(nats / entropy + rounding, 1))))));
      if (!useful.length) list.append(element("li", {}, "No test would tell any more."));
    };
    resume();
  }
}
