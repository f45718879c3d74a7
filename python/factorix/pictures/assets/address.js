// Findings as the part of an address after "#": NAME=STATE&NAME=STATE, with each name percent-encoded.

function addressOf(findings) {
  return [...findings].map(([v, s]) => `${encodeURIComponent(v.name)}=${encodeURIComponent(v.states[s])}`).join("&");
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare percent sign
  }
}

/** Returns the findings, and a sentence for each part that names none. */
function readAddress(address, variables) {
  const byName = new Map(variables.filter((v) => v.role !== "utility").map((v) => [v.name, v]));
  const findings = new Map(), twice = new Set(), problems = [];
  for (const part of address.split("&").filter(Boolean)) {
    const [name, ...rest] = part.split("=").map(decoded);
    const v = byName.get(name), state = rest.join("="), s = v?.states.indexOf(state);
    if (!v) problems.push(`The address names “${name}”, which is not on this page, so it was left out.`);
    else if (s < 0) problems.push(`“${name}” has no state “${state}”, so it was left out. It has ${v.states.join(", ")}.`);
    else if (findings.has(v) && findings.get(v) !== s) twice.add(v);
    else findings.set(v, s);
  }
  for (const v of twice) {
    findings.delete(v);
    problems.push(`The address gives “${v.name}” two states, so it was left out.`);
  }
  return { findings, problems };
}
