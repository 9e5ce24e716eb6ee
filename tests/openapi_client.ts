// Subscribes and publishes with types generated from /openapi.json into ./lacre.d.ts.
import createClient from "openapi-fetch";
import type { paths } from "./lacre.d.ts";

const [baseUrl, platformKey, tenantKey, tenant, url] = process.argv.slice(2);
const client = (key: string) =>
  createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

const webhook = await client(tenantKey).POST("/v1/webhooks", { body: { url } });
if (!webhook.data) throw new Error(webhook.error.error);

const event = await client(platformKey).POST("/v1/events", {
  body: { tenant, environment: "live", type: "invoice.paid", data: { amount: 5 } },
});
if (!event.data) throw new Error(event.error.error);

console.log(JSON.stringify({ secret: webhook.data.secret, delivery: event.data.deliveries[0].id }));
