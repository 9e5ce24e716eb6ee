// Gives a saved request to a provider's own verifier: node verify.js PACKAGE < request.json
import { json } from "node:stream/consumers";

const { url, headers, body, secret } = await json(process.stdin);
const header = (name) => new Headers(headers).get(name);

const verifiers = {
  "@octokit/webhooks-methods": ({ verify }) => verify(secret, body, header("X-Hub-Signature-256")),
  square: ({ WebhooksHelper }) =>
    WebhooksHelper.verifySignature({
      requestBody: body,
      signatureHeader: header("x-square-hmacsha256-signature"),
      signatureKey: secret,
      notificationUrl: url,
    }),
  standardwebhooks: ({ Webhook, WebhookVerificationError }) => {
    try {
      new Webhook(secret).verify(body, headers);
      return true;
    } catch (error) {
      if (error instanceof WebhookVerificationError) return false;
      throw error;
    }
  },
};

const name = process.argv[2];
console.log(await verifiers[name](await import(name)));
