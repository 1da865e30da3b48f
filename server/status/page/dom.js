// Builds elements and keeps them current. Strings only ever become text nodes or attribute values, never markup.

const svgTags = new Set(["svg", "path"]);

// element makes one. Children that are null, false or empty are left out, and arrays are flattened.
export function element(tag, attributes, ...children) {
  const made = svgTags.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value) made.setAttribute(name, value);
  }
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

// show gives the element of an id new children. It keeps the nodes that it can, and so their focus, scrolling
// and selected text.
export function show(id, ...children) {
  updateChildren(document.getElementById(id), element("div", {}, children));
}

function updateChildren(shown, wanted) {
  const children = [...wanted.childNodes];
  children.forEach((child, i) => {
    const old = shown.childNodes[i];
    if (!old) shown.append(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (!old.isEqualNode(child)) update(old, child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

function update(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    shown.data = wanted.data;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    // The reader opens and closes details.
    if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  updateChildren(shown, wanted);
}

// table scrolls sideways where it is too wide, also from the keyboard.
export function table(label, headings, rows) {
  return element("div", { class: "scrolls", tabindex: "0", role: "group", "aria-label": label },
    element("table", {},
      element("thead", {}, element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading)))),
      element("tbody", {}, rows.map((cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell)))))));
}
