// Building and updating the page. A string only ever becomes a text node or an attribute's value.

const SVG_TAGS = new Set(["svg", "path"]);
const SET_BY_USE = new Set(["open", "aria-busy"]); // a redraw leaves these as they are
const LIVE_STATE = new Set(["checked", "selected", "value"]); // the attribute is only the default of the property
const described = new WeakMap();

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

/** `h("a.button", {href}, "Open")`. A `key` tells siblings apart across redraws. Null and false children are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const { key, style, ...props } = rest[0]?.constructor === Object ? rest.shift() : {};
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const handlers = [];
  if (classes.length) element.classList.add(...classes);
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(props)) {
    if (name.startsWith("on")) {
      element[name] = value;
      handlers.push(name);
    } else if (value != null && value !== false) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  for (const child of nodes(rest)) element.append(child);
  described.set(element, { identity: [selector, key, handlers].join(" "), handlers });
  return element;
}

const identity = (node) => described.get(node)?.identity ?? node.nodeName;

/** Make `parent` show these children, keeping the nodes that stay, and so focus, scrolling and what was typed. */
export function patch(parent, ...children) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const wanted = nodes(children).map((fresh) => update(unused.get(identity(fresh))?.shift(), fresh));
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (!old || old === fresh) return fresh;
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (SET_BY_USE.has(name) || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (LIVE_STATE.has(name)) old[name] = fresh[name];
  }
  for (const name of described.get(fresh).handlers) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
  return old;
}
