// The cards and arcs, with panning and zooming. The model's text only ever goes into text nodes and attributes.

const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A percentage, or for a rare event a number such as 7e-7. Only the certain is 100%. */
function percent(p) {
  if (p === 0 || p === 1) return `${100 * p}%`;
  if (p < 0.001) return p.toExponential(1).replace(".0", "");
  return p >= 0.9995 ? ">99.9%" : `${(100 * p).toFixed(1)}%`;
}

const figure = (value) => String(Number(value.toPrecision(6)));

class Card {
  constructor(v, model, relatives, actions) {
    this.v = v;
    this.model = model;
    const hint = [v.title === v.name ? v.name : `${v.title} (${v.name})`, v.comment].filter(Boolean).join("\n");
    const title = element("h2", { title: hint }, v.title);
    title.style.webkitLineClamp = v.lines;
    title.onclick = () => actions.describe(v);
    this.rows = v.role === "utility" ? [] : v.states.map((_, s) => this.row(s, actions));
    this.body = element("div", { class: "states" }, ...this.rows.map((row) => row.whole));
    const spoken = element("p", { class: "spoken" }, relatives, v.likelihood ? " It has soft evidence. " : " ", v.comment);
    this.whole = element("section", { class: `card ${v.role}`, role: "group", "aria-label": v.title }, title, spoken, this.body);
    this.whole.classList.toggle("soft", Boolean(v.likelihood));
    this.whole.classList.toggle("noted", Boolean(v.comment));
    ["left", "top", "width", "height"].forEach((side, k) => (this.whole.style[side] = `${v.box[k]}px`));
    if (v.colour && v.role !== "utility") this.whole.style.backgroundImage = `linear-gradient(${v.colour} 5px, transparent 0)`;
    this.whole.addEventListener("focusin", () => actions.describe(v));
  }

  row(s, actions) {
    const { v } = this, text = v.stateTitles[s];
    const button = element("button", { title: text, "aria-label": `${v.title}: ${text}`, tabindex: s ? -1 : 0 }, text);
    const fill = element("div", { class: "fill" }), tick = element("div", { class: "prior" });
    tick.style.left = `${100 * this.model.prior.p[v.first + s]}%`;
    const meter = element("div", {
      class: "meter", role: "meter", "aria-label": `${v.name} = ${v.states[s]}`, "aria-valuemin": 0, "aria-valuemax": 1,
    }, fill, tick);
    const value = element("span", { "aria-hidden": true }, " ");
    const change = element("span", { class: "change", "aria-hidden": true }, " ");
    const whole = element("div", { class: "state" }, button, meter, value, change);
    whole.onclick = () => actions.toggle(v, s);
    button.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.rows.at((s + step) % this.rows.length).button.focus();
    };
    return { whole, button, meter, fill, value, change };
  }

  /** `p` is null if the findings are impossible, and then no bar has a value. */
  show(p, state, clashing) {
    const { v, model } = this;
    this.whole.classList.toggle("observed", state !== undefined);
    this.whole.classList.toggle("clashing", clashing);
    if (v.role === "utility") this.body.textContent = p ? figure(model.utility(v, p)) : "–";
    this.rows.forEach((row, s) => {
      const now = p ? p[v.first + s] : null, before = model.prior.p[v.first + s];
      const points = p ? Math.round(100 * (now - before)) : 0;
      const write = (part, text) => part.firstChild.data === text || (part.firstChild.data = text);
      if (row.pressed !== (s === state)) row.button.setAttribute("aria-pressed", (row.pressed = s === state));
      if (now === row.shown) return;
      row.shown = now;
      if (p) row.meter.setAttribute("aria-valuenow", now);
      else row.meter.removeAttribute("aria-valuenow");
      row.meter.setAttribute("aria-valuetext", p ? `${percent(now)}, from ${percent(before)}` : "undefined");
      row.fill.style.width = `${(100 * now).toFixed(1)}%`;
      write(row.value, p ? percent(now) : "–");
      write(row.change, points > 0 ? `+${points}` : points < 0 ? `−${-points}` : "\u00a0");
    });
  }
}

/** Through the lanes that the layout kept free, or else straight from border to border. */
function pathOf(from, to, route) {
  if (route) return `M${route[0]}C${route.slice(1, -1).join(" ")}L${route.at(-1)}`;
  const centre = ([x, y, w, h]) => [x + w / 2, y + h / 2];
  const border = (box, towards) => {
    const [x, y] = centre(box), dx = towards[0] - x, dy = towards[1] - y;
    const t = Math.min(box[2] / 2 / Math.abs(dx), box[3] / 2 / Math.abs(dy));
    return [x + t * dx, y + t * dy];
  };
  return `M${border(from, centre(to))}L${border(to, centre(from))}`;
}

class Board {
  constructor(data, model, actions) {
    const { variables } = model, arcs = byId("arcs"), touching = variables.map(() => []);
    for (const arc of data.arcs) {
      arc.path = arcs.appendChild(document.createElementNS(arcs.namespaceURI, "path"));
      arc.path.setAttribute("d", pathOf(variables[arc.tail].box, variables[arc.head].box, arc.route));
      arc.path.setAttribute("stroke-width", 1.3 * arc.width);
      if (variables[arc.head].role === "decision") arc.path.setAttribute("stroke-dasharray", "6 4");
      if (arc.directed) arc.path.setAttribute("marker-end", "url(#arrow)");
      touching[arc.tail].push(arc);
      touching[arc.head].push(arc);
    }
    this.cards = new Map(variables.map((v, k) => {
      const relatives = touching[k].map(({ tail, head, directed }) =>
        `${!directed ? "Joined to" : head === k ? "Child of" : "Parent of"} ${variables[tail + head - k].title}.`);
      const card = new Card(v, model, relatives.join(" "), actions);
      const light = (on) => (event) => {
        touching[k].forEach((arc) => arc.path.classList.toggle("near", on));
        this.pointedAt = on && event.pointerType === "mouse" ? card : null;
        this.magnify();
      };
      card.whole.onpointerenter = light(true);
      card.whole.onpointerleave = light(false);
      card.whole.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && this.bringIntoView(v));
      byId("sheet").append(card.whole);
      return [v, card];
    }));
    this.frame = byId("board");
    this.listen();
    this.setList(matchMedia("(max-width: 640px)").matches);
  }

  /** While the cards are too small to read, a corner shows a copy of the one under the mouse at its full size. */
  magnify() {
    const legible = 0.7, lens = byId("lens"), card = this.pointedAt?.whole;
    if (!card || this.isList || this.scale >= legible) return lens.replaceChildren();
    const copy = card.cloneNode(true);
    for (const part of [copy, ...copy.querySelectorAll("[role], button")]) {
      for (const name of ["role", "aria-label", "aria-valuenow"]) part.removeAttribute(name);
      part.inert = true;
    }
    lens.classList.toggle("right", card.getBoundingClientRect().left < this.frame.clientWidth / 2);
    lens.replaceChildren(copy);
  }

  setList(isList) {
    this.isList = isList;
    document.body.classList.toggle("list", isList);
    byId("view").textContent = isList ? "Graph" : "List";
    this.fit();
  }

  moveTo(x, y, scale) {
    Object.assign(this, { x, y, scale });
    byId("sheet").style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    this.magnify();
  }

  centreOn([x, y, w, h], scale) {
    const { clientWidth, clientHeight } = this.frame;
    this.moveTo(clientWidth / 2 - scale * (x + w / 2), clientHeight / 2 - scale * (y + h / 2), scale);
  }

  fit() {
    const margin = 24, largest = 1.25, boxes = [...this.cards.keys()].map((v) => v.box);
    const [x, y] = [0, 1].map((k) => Math.min(...boxes.map((box) => box[k])) - margin);
    const [w, h] = [x, y].map((start, k) => Math.max(...boxes.map((box) => box[k] + box[k + 2])) + margin - start);
    this.centreOn([x, y, w, h], Math.min(this.frame.clientWidth / w, this.frame.clientHeight / h, largest));
    this.fitted = this.scale;
  }

  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.fitted / 2), 3), ratio = scale / this.scale;
    this.moveTo(x - ratio * (x - this.x), y - ratio * (y - this.y), scale);
  }

  bringIntoView(v) {
    const legible = 0.8, card = this.cards.get(v).whole;
    if (this.isList) return card.scrollIntoView({ block: "nearest" });
    this.frame.scrollTo(0, 0);
    const own = card.getBoundingClientRect(), frame = this.frame.getBoundingClientRect();
    const inside = own.left >= frame.left && own.right <= frame.right && own.top >= frame.top && own.bottom <= frame.bottom;
    if (!inside || this.scale < legible) this.centreOn(v.box, Math.max(this.scale, legible));
  }

  listen() {
    const { frame } = this, pointers = new Map(), step = 1.3, tremor = 5, stride = 60;
    const local = (x, y) => [x - frame.getBoundingClientRect().left, y - frame.getBoundingClientRect().top];
    let dragged = false;
    frame.onpointerdown = (event) => {
      dragged = false;
      if (!this.isList && event.button === 0) pointers.set(event.pointerId, event);
    };
    addEventListener("pointermove", (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
      if (!(dragged ||= distance(event, last) > tremor)) return;
      pointers.set(event.pointerId, event);
      const other = [...pointers.values()].find((each) => each !== event);
      if (other) this.zoom(distance(event, other) / (distance(last, other) || 1), ...local(other.clientX, other.clientY));
      else this.moveTo(this.x + event.clientX - last.clientX, this.y + event.clientY - last.clientY, this.scale);
    });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
    frame.addEventListener("click", (event) => dragged && event.detail > 0 && event.stopPropagation(), true);
    frame.addEventListener("wheel", (event) => {
      const rows = event.target.closest(".states");
      if (this.isList || (rows && rows.scrollHeight > rows.clientHeight)) return;
      event.preventDefault();
      this.zoom(step ** -Math.max(-1, Math.min(1, event.deltaY / 100)), ...local(event.clientX, event.clientY));
    }, { passive: false });
    frame.onkeydown = (event) => {
      const pan = (dx, dy) => () => this.moveTo(this.x + stride * dx, this.y + stride * dy, this.scale);
      const act = {
        ArrowLeft: pan(1, 0), ArrowRight: pan(-1, 0), ArrowUp: pan(0, 1), ArrowDown: pan(0, -1),
        "+": byId("in").onclick, "=": byId("in").onclick, "-": byId("out").onclick, 0: byId("fit").onclick,
      }[event.key];
      if (!act || this.isList || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    };
    byId("in").onclick = () => this.zoom(step);
    byId("out").onclick = () => this.zoom(1 / step);
    byId("fit").onclick = () => this.fit();
    byId("view").onclick = () => this.setList(!this.isList);
    new ResizeObserver(() => (this.scale === this.fitted || !this.scale) && this.fit()).observe(byId("content"));
  }
}
