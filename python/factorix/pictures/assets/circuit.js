// Evaluates an arithmetic circuit: one pass up gives Z, and one pass down gives every marginal.
// A. Darwiche, "A differential approach to inference in Bayesian networks", JACM 50(3), 2003.
// Values are logarithms, so no number of findings can underflow.

function unpack({ type, bytes }) {
  const text = atob(bytes);
  const raw = new Uint8Array(text.length);
  for (let k = 0; k < raw.length; k++) raw[k] = text.charCodeAt(k);
  return new { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float64: Float64Array }[type](raw.buffer);
}

/** The values are a weight for each state, the parameters, and then sums of products of two earlier values. */
class Circuit {
  constructor({ weights, logParameters, lengths, operands }) {
    const parameters = unpack(logParameters);
    this.weights = weights;
    this.lengths = unpack(lengths);
    this.operands = unpack(operands);
    this.firstSum = weights + parameters.length;
    this.values = new Float64Array(this.firstSum + this.lengths.length);
    this.values.set(parameters, weights);
    this.flows = new Float64Array(this.values.length);
    this.shares = new Float64Array(this.operands.length / 2); // of each term in its sum
  }

  logZ(logWeights) {
    const { values, lengths, operands, shares, firstSum } = this;
    values.set(logWeights);
    for (let sum = 0, first = 0; sum < lengths.length; first += lengths[sum++]) {
      const end = first + lengths[sum];
      let largest = -Infinity, total = 0;
      for (let k = first; k < end; k++) {
        shares[k] = values[operands[2 * k]] + values[operands[2 * k + 1]];
        if (shares[k] > largest) largest = shares[k];
      }
      for (let k = first; k < end; k++) total += shares[k] = shares[k] === largest ? 1 : Math.exp(shares[k] - largest);
      for (let k = first; k < end; k++) shares[k] /= total;
      values[firstSum + sum] = total === 1 ? largest : largest + Math.log(total);
    }
    return values[values.length - 1];
  }

  /** Returns log Z and the probability of every state, which is null if Z is 0. */
  solve(logWeights) {
    const logZ = this.logZ(logWeights);
    if (logZ === -Infinity) return { logZ, p: null };
    const { flows, lengths, operands, shares, firstSum } = this;
    flows.fill(0)[flows.length - 1] = 1;
    for (let sum = lengths.length - 1, end = shares.length; sum >= 0; end -= lengths[sum--]) {
      const flow = flows[firstSum + sum];
      for (let k = end - lengths[sum]; flow > 0 && k < end; k++) {
        flows[operands[2 * k]] += flow * shares[k];
        flows[operands[2 * k + 1]] += flow * shares[k];
      }
    }
    return { logZ, p: flows.slice(0, this.weights) };
  }
}
