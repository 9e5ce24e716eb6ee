sign-in = Sign in
platform-key = Platform key
sign-in-hint = An admin key can change things, and a read key can look. The server prints where the first one is kept.

## Overview

sending = Sending
paused = Paused
pause = Pause sending
resume = Resume sending
paused-help = Events are still accepted. Nothing is sent, and no attempt is used up.
platform-paused = Sending is paused for the whole platform.
tenant-paused = Sending is paused for this tenant.
tenants-paused = { $count ->
    [one] Sending is paused for 1 tenant.
   *[other] Sending is paused for { $count } tenants.
}
throughput = Throughput
throughput-note = attempts in the last full minute
backlog = Backlog
backlog-age = The oldest became due { $when }
backlog-on-time = Nothing is overdue
dead-letters = Dead letters
most-tenants-failing = Most tenants' webhooks were found to be failing { $when }, so the fault may be in your own network. Their warnings are held for up to 3 hours.
dead-letters-whose = Whose they are
dead-letters-lead = The webhooks that have any, newest first.
dead-letters-empty = No dead letters
dead-letters-empty-help = A delivery that is given up on stays until it is replayed or dismissed.
last-hour = Last hour
nodes = Nodes
node-not-sending = Not sending
node-fault = A fault on this node or in its proxy keeps it from sending. Its log says which.
node-role = Role
node-version = Version
node-in-flight = In flight
node-started = Started
node-seen = Last seen
recover = Recover from an outage
recover-help = After an outage of your own, this re-enables the webhooks that were disabled automatically in that time, replays what failed in it, and sends its waiting retries.
recover-tenant = Tenant ID (empty for all)
recover-confirm = Recover

## Tenants

tenant = Tenant
tenant-id = Tenant ID
find = Find
contract = Contract
contract-default = The default
no-address = No address for notices
tenant-add = Add a tenant
tenant-create = Create tenant
tenants-empty = No tenants yet
tenants-empty-help = A tenant is one of your customers. Add one here, or with POST /v1/tenants.
open-portal = Open portal
open-portal-live = Open live portal
open-portal-test = Open test portal
end-logins = End portal logins
end-logins-help = Signs everyone out of this tenant's portal, live and test, and ends its portal links.
end-logins-confirm = End all logins
tenant-delete-help = Erases the tenant with its keys, webhooks, events and deliveries. This cannot be undone.
tenant-delete-label = Type the tenant's ID to confirm
tenant-delete-confirm = Delete tenant

## Keys

key = Key
keys-title = Platform keys
keys-lead = Revoking a key also ends the logins and portal links that came from it.
tenant-keys = API keys
keys-empty = No keys
keys-empty-help = With a key, the tenant can manage its webhooks through the API. The portal needs none.
key-name = Name of a new key
key-access = Access
key-last-used = Last used
key-unused = No use recorded
key-create = Create key
key-created = Key created
scope-admin = admin: everything
scope-publish = publish: only publishes events
scope-read = read: only looks
revoke = Revoke
revoke-confirm = Revoke now
key-in-use = In use
key-in-use-help = You signed in with it, so this signs you out.

## Lists

failing-title = Failing webhooks
failing-lead = Those of any tenant that have failed since their last success, or that are held or set aside.
failing-empty = No webhook is failing
failing-empty-help = One appears here at its first failed attempt, and leaves at its next success.
failing-in-a-row = Dead letters in a row
failing-set-aside = Its stored settings cannot be read, or its secret cannot sign.
failing-last = Last error
failing-first = First failure
operator-webhook = The operator's own webhook
notices-title = Notices waiting
notices-lead = Emails about failing and disabled webhooks that have not gone out. One is dropped only when it is no longer true.
notices-empty = No notices are waiting
notices-empty-help = One that cannot be sent waits here, with the reason.
no-mailer = This node has no mail server, so notices wait. Start it with --smtp-url and --mail-from.
notice-obstacle = Why it waits
notice-no-server = No mail server
notice-queued = Queued
notice-paused = Sending is paused
notice-recipient = The mail server refused the address.
notice-sender = The mail server refused the sender.
notice-message = The mail server refused the message.
notice-login = Signing in to the mail server failed.
notice-encryption = No encrypted connection to the mail server could be made.
notice-unreachable = The mail server cannot be reached, or does not answer.
notice-other = It could not be sent. The server's log says why.
audit-lead = Who changed or replayed what, newest first.
audit-when = When
audit-what = What
audit-who = Who
audit-empty = No entries
audit-empty-help = Every change and replay is recorded here. A tenant's ID must be given whole.

## Branding

branding-lead = How your customers see the portal.
brand-name-hint = Shown in the portal and in emails.
color = Colour
color-hint = As #rrggbb, or empty for the default. Text is adjusted to stay readable in light and dark mode.
logo-file = Logo
logo-url = Logo as a data URL
logo-hint = PNG, JPEG, WebP or SVG, up to 100 KiB. Empty keeps the present one.
logo-remove = Remove the logo
logo-too-large = The logo must be no larger than 100 KiB.
frame-origins = Origins that may frame the portal
frame-origins-hint = One on each line. The console can never be framed.

## Search

search-box = ID, subject, tag or tenant
open = Open
search-lead = In all tenants, live and test.
search-found = Found
search-by = Found by
search-empty = Nothing was found
search-empty-help = An ID, a subject, a tag or an idempotency key must be given whole, in its own letter case. Part of a tenant's name is enough. Old events are removed.
search-more = There are more. A tenant's portal lists all of its own, under Events.
hit-tenant = Tenant
hit-webhook = Webhook
hit-event = Event
hit-delivery = Delivery
hit-job = Replay or dismissal
hit-key = Key
by-id = ID
by-name = Name
by-subject = Subject
by-tag = Tag
by-idempotencyKey = Idempotency key
