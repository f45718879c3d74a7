// The page's questions, each a few runs of the circuit. Findings are a Map from variable to state number.

class Model {
  constructor({ circuit, variables }) {
    this.circuit = new Circuit(circuit);
    this.variables = variables;
    this.utilities = variables.filter((v) => v.role === "utility");
    this.decisions = variables.filter((v) => v.role === "decision");
    this.prior = this.solve(new Map(), false);
    this.logTotal = this.circuit.logZ(this.weights(new Map()));
  }

  /** A decision has a switch, whose first state follows the policy and whose others each force one option. */
  weights(findings, soft = true) {
    const logs = new Float64Array(this.circuit.weights);
    const observe = (first, count, state) => {
      for (let s = 0; s < count; s++) if (s !== state) logs[first + s] = -Infinity;
    };
    for (const v of this.variables) {
      if (soft) v.likelihood?.forEach((weight, s) => (logs[v.first + s] = Math.log(weight)));
      if (v.role === "decision") observe(v.switch, v.states.length + 1, (findings.get(v) ?? -1) + 1);
      else if (findings.has(v)) observe(v.first, v.states.length, findings.get(v));
    }
    return logs;
  }

  solve(findings, soft = true) {
    const { logZ, p } = this.circuit.solve(this.weights(findings, soft));
    for (const v of this.variables) {
      if (!p || v.role === "utility") continue;
      const own = p.subarray(v.first, v.first + v.states.length);
      const total = own.reduce((a, b) => a + b); // 1 but for rounding, which must not keep a finding from 100%
      own.forEach((value, s) => (own[s] = value / total));
    }
    return { logZ, p };
  }

  /** Findings that are impossible together, but possible without any one of them. */
  clash(findings) {
    const kept = new Map(findings);
    for (const [v, state] of findings) {
      kept.delete(v);
      if (this.circuit.logZ(this.weights(kept)) > -Infinity) kept.set(v, state);
    }
    return kept;
  }

  /** Returns [variable, mutual information with the target in nats], best first. It yields after each run. */
  *tests(target, findings, p) {
    const open = this.variables.filter((v) => v.role === "chance" && v !== target && !findings.has(v));
    const nats = open.map(() => 0);
    for (let t = 0; t < target.states.length; t++) {
      const weight = p[target.first + t];
      if (weight === 0) continue;
      const given = this.solve(new Map(findings).set(target, t)).p;
      open.forEach((v, k) => {
        for (let s = v.first; s < v.first + v.states.length; s++) {
          if (given[s] > 0 && p[s] > 0) nats[k] += weight * given[s] * (Math.log(given[s]) - Math.log(p[s]));
        }
      });
      yield;
    }
    return open.map((v, k) => [v, nats[k]]).sort((a, b) => b[1] - a[1]);
  }

  /** A utility is a variable with two states, whose probabilities place its expectation within its range. */
  utility(v, p) {
    return v.range[0] * p[v.first] + v.range[1] * p[v.first + 1];
  }

  /**
   * Why the circuit cannot give the worth of a decision's options, or "" if it can. It holds the policies that are best
   * before any finding, and they stay best only if their decisions would know this choice and the findings anyway.
   */
  obstacle(decision, findings) {
    const open = this.decisions.filter((v) => v === decision || !findings.has(v));
    const among = (list, v) => list.some((k) => this.variables[k] === v), found = [...findings.keys()];
    for (const v of open) {
      const effect = found.find((other) => among(v.affects, other));
      if (effect && findings.has(v)) return `This is decided, and “${effect.title}” has been seen to follow.`;
      if (effect) return `“${effect.title}” depends on “${v.title}”, so it cannot be known before that is decided.`;
    }
    const blind = open.find((v) => v !== decision && ![decision, ...found].every((other) => among(v.knows, other)));
    return blind ? `Decide “${blind.title}” first, to compare these.` : "";
  }

  /** The expected utility of each option, or null for one that the findings rule out. */
  options(decision, findings) {
    return decision.states.map((_, s) => {
      const { p } = this.solve(new Map(findings).set(decision, s));
      return p && this.utilities.reduce((total, v) => total + this.utility(v, p), 0);
    });
  }
}
