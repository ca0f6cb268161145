// Usage: node provider.js PERSON CLIENTS [KEY_FILE CERTIFICATE_FILE], the first two in JSON.
//
// Runs oidc-provider on loopback until its input ends. For each line of input it replaces its
// signing key, and then prints its issuer URL.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";

const [person, clients, key, cert] = process.argv.slice(2);
assert(person && clients, "give the person's claims and the clients");
// oidc-provider's advice is for deployments, and some would go to standard output.
console.info = console.warn = () => {};
const { Provider } = await import("oidc-provider");

const tls = key && cert && { key: readFileSync(key), cert: readFileSync(cert) };
const server = tls ? https.createServer(tls) : http.createServer();
await once(server.listen(0, "127.0.0.1"), "listening");
const address = server.address();
assert(address && typeof address === "object");
const issuer = `${tls ? "https" : "http"}://127.0.0.1:${address.port}`;

for await (const _ of createInterface({ input: process.stdin })) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    claims: { openid: ["sub"], profile: ["name"], email: ["email"] },
    clients: JSON.parse(clients),
    // Puts the name and the e-mail address in the ID token, as most providers do.
    conformIdTokenClaims: false,
    cookies: { keys: [randomUUID()] },
    findAccount: (_, accountId) => ({ accountId, claims: () => JSON.parse(person) }),
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    pkce: { required: () => true },
  });
  server.removeAllListeners("request").on("request", provider.callback());
  console.log(issuer);
}
process.exit();
