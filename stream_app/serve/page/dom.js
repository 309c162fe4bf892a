// Builds elements and updates the page in place. Strings only ever become text, never markup.

const fill = (element, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
};

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A key or a category: its writing direction cannot spill into the words around it. */
export const name = (text) => html("bdi", { class: "name", title: text }, text);

export const card = (id, title, note, ...body) =>
  html(
    "section",
    { class: `card ${id}`, "data-id": id },
    html("h3", {}, title),
    html("p", { class: "note" }, note),
    body,
  );

/** Make `parent` hold `children`, keeping the nodes it has, so focus and selection survive. */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement);
  patchChildren(parent, html("div", {}, children));
  if (focused && !parent.contains(document.activeElement)) parent.focus({ preventScroll: true });
}

function patchChildren(parent, model) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.id ?? ""}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...model.childNodes].map((node) => {
    const kept = spare.get(identity(node))?.shift();
    return kept ? patch(kept, node) : node;
  });
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  // A node that moves loses focus, so the others move round the one that has it.
  wanted.forEach((node, index) => {
    while (parent.childNodes[index] !== node) {
      const occupant = parent.childNodes[index] ?? null;
      if (node.contains(document.activeElement)) parent.append(occupant);
      else parent.insertBefore(node, occupant);
    }
  });
}

function patch(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node.nodeType === Node.TEXT_NODE) return Object.assign(node, { data: model.data });
  for (const { name } of [...node.attributes]) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, model);
  return node;
}

/** Fill a `select` from [value, label] pairs. */
export function offer(select, choices, chosen) {
  show(
    select,
    choices.map(([value, label]) => html("option", { value }, label)),
  );
  if (select.value !== chosen) select.value = chosen;
}
