// What the user is looking at. It lives in the URL's fragment, so every view has a link.

/** Any of `stream`, `key`, `category`, `order` and `search`. */
export const place = (url = location) => Object.fromEntries(new URLSearchParams(url.hash.slice(1)));

export function link(changes, from = place()) {
  const kept = Object.entries({ ...from, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(kept)}`;
}

/** Change the view without adding to the browser's history. */
export const adjust = (changes) => location.replace(link(changes));
