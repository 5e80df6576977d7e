// The oidc-provider package on 127.0.0.1, with the accounts that a test gives it and a sign-in form with no password.

import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const { folder, client, accounts } = JSON.parse(process.argv[2]);
const { default: Provider } = await import(pathToFileURL(createRequire(`${folder}/`).resolve("oidc-provider")));

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const provider = new Provider(issuer, {
  clients: [client],
  jwks: { keys: [key] },
  cookies: { keys: ["for tests"] },
  pkce: { required: () => true },
  claims: { profile: ["name", "groups", "org", "role"] },
  // Its own pages load fonts from elsewhere.
  features: { devInteractions: { enabled: false }, rpInitiatedLogout: { enabled: false } },
  renderError: (context, error) => (context.body = error),
  ttl: { IdToken: (context) => accounts[context.oidc.account.accountId].lasts ?? 3600 },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  async loadExistingGrant({ oidc }) {
    const grant = new provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope("openid profile");
    await grant.save();
    return grant;
  },
});
async function signIn(request, response) {
  const accountId = new URLSearchParams(await text(request)).get("account");
  await provider.interactionFinished(request, response, { login: { accountId } });
}

const answer = provider.callback();
server.on("request", (request, response) => {
  if (!request.url.startsWith("/interaction/")) return answer(request, response);
  if (request.method === "POST") return signIn(request, response);
  response.setHeader("Content-Type", "text/html");
  response.end('<form method="post"><input name="account" aria-label="Account"></form>');
});
console.log(`issuer ${issuer}`);
