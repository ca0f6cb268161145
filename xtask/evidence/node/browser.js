// Usage: node browser.js URL LOGIN
//
// Follows redirects and submits oidc-provider's login and consent forms. Prints the last address.

import assert from "node:assert/strict";

const [start, login] = process.argv.slice(2);
assert(start && login, "give an address and a login");

/** @type {Map<string, string>} */
const cookies = new Map();

/**
 * @param {URL} url
 * @param {URLSearchParams} [form]
 * @returns {Promise<URL>}
 */
const visit = async (url, form) => {
  assert.equal(url.hostname, "127.0.0.1");
  const response = await fetch(url, {
    method: form ? "POST" : "GET",
    body: form,
    headers: { cookie: [...cookies.values()].join("; ") },
    redirect: "manual",
  });
  for (const header of response.headers.getSetCookie()) {
    cookies.set(header.replace(/=.*/, ""), header.replace(/;.*/, ""));
  }
  const [location, page] = [response.headers.get("location"), await response.text()];
  if (location) return visit(new URL(location, url));

  const action = page.match(/<form [^>]*action="([^"]+)"/)?.[1];
  const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
  if (!action || !prompt) return url;
  return visit(new URL(action, url), new URLSearchParams({ prompt, login, password: "any" }));
};

console.log((await visit(new URL(start))).href);
