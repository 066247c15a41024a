// Small helpers that the scripts of all pages share. They are properties of the window, so that a page's
// own script may use the same names.
"use strict";

window.$ = (selector) => document.querySelector(selector);
window.$$ = (selector) => [...document.querySelectorAll(selector)];
window.clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A new HTML element. Strings among the children stay text. */
window.element = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

window.set = (target, attributes) => {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
  return target;
};

/** A new SVG element. */
window.shape = (tag, attributes = {}, ...children) => {
  const made = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  made.append(...children);
  return made;
};

/** The smallest of 1, 2 or 5 times a power of ten that is at least `least`. */
window.roundStep = (least) => {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
};

/** The values in the address after "#". They let Back and a reload restore a page as it was left. */
window.address = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
  text: (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value != null))}`,
  write(values) {
    try {
      history.replaceState(null, "", address.text(values));
    } catch {
      // Browsers limit how often the address may change. The next change catches up.
    }
  },
};
