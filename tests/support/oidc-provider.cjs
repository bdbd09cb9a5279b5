// A real OpenID provider, with its own sign-in pages. A login is an email address, verified unless it has a "+".
// Usage: node oidc-provider.cjs MODULE PORT CALLBACK
const [library, port, callback] = process.argv.slice(2);

import(library).then(({ default: Provider }) => {
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [{ client_id: "stanch", client_secret: "the client's own+word", redirect_uris: [callback] }],
    claims: { email: ["email", "email_verified"] },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: sub.replace("+", ""), email_verified: !sub.includes("+") }),
    }),
  });
  provider.listen(Number(port), "127.0.0.1");
});
