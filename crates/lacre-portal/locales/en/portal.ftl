paused-for-tenant = Sending is paused. Events are kept, and go out when it resumes.
address-missing = We have no address for telling you when a webhook fails or is disabled.
address-add = Add an email address

## Webhooks

webhook = Webhook
webhooks-lead = { $platform } sends each event to these endpoints as it happens.
webhooks-limit = { $count ->
    [one] You can have one webhook in each environment.
   *[other] You can have { $count } webhooks in each environment.
}
webhooks-empty = No webhooks yet
webhooks-empty-help = Add the URL of your endpoint, then send it a test. The Guide has code that verifies each request.
webhook-add = Add a webhook
webhook-create = Create webhook
webhook-edit = Edit webhook
webhook-deleted = Deleted
endpoint = Endpoint
events = Events
events-all = All events
events-more = and { $count } more
success-rate = Success, 24 h
latency = Response time
no-attempts = No attempts
last-day = Last 24 hours
recent-deliveries = Recent deliveries
failures-count = { $count ->
    [one] 1 failure
   *[other] { $count } failures
}
failures-at-least = { $number } or more failures
failing-since = It began failing { $when }, and has not succeeded since. { $count ->
    [0] Open a delivery to see why.
    [one] One delivery has been given up on. Open it to see why.
   *[other] { $count } deliveries in a row have been given up on. Open one to see why.
}
missed-help = Once the endpoint works, one click sends it everything that has failed since the outage began.
missed-send = Send what it missed
disabled-title = { $url } is disabled
disabled-manual = It was disabled by hand.
disabled-endpoint_gone = The endpoint answered that it does not exist.
disabled-consecutive_failures = Too many deliveries in a row failed.
disabled-failing_too_long = It failed for too long without one success.
disabled-meanwhile = For 30 days, what it misses is kept under Failures. Fix the endpoint, check it with a test, then re-enable it.
set-aside-title = { $url } is set aside, through no fault of your endpoint
set-aside-help = Its stored settings cannot be read, or its secret cannot sign. Its events wait, and use up no attempt. To mend it, edit it, check every field and save, or rotate its secret.
held-title = Deliveries to { $url } are being held
held-help = They wait, and use up no attempt.
waits-for-fault = A fault on our side is keeping it from being sent. It waits, and uses up no attempt.
enable-and-replay = Re-enable and replay

url = Endpoint URL
url-hint = A public https:// address that accepts POST requests.
description = Description (optional)
events-hint = Tick none to receive every type, including any that are added later.
event-families = Families of events
event-families-hint = One on each line, or separated by commas. A * stands for any text.
event-patterns-hint = One on each line, or separated by commas. A * stands for any text. Leave it empty to receive everything. A type with a comma goes on a line of its own, in double quotes.
advanced = Custom headers and flow control
tags-only = Only events with certain tags
tags-hint = With any, it gets only the events that have one of them. One on each line, or separated by commas.
custom-headers = Custom headers
custom-headers-hint = One Name: value on each line. Saved values are hidden: leave the asterisks to keep one, or replace them with the whole new value. A new host clears them.
max-concurrency = Requests at once
max-concurrency-hint = The most that may be open together. Empty lets us choose.
rate-limit = Requests per second
rate-limit-hint = The rest wait their turn. Empty means no limit.

secret = Signing secret
secret-help = Your endpoint uses it to check that each request comes from { $platform }.
secret-title-created = Webhook created
secret-title-rotated = Secret rotated
secret-title-revoked = Secret rotated, and earlier ones revoked
secret-rotated = Secret rotated
public-key = Public key
public-key-help = Your endpoint verifies each request with this key, which is not secret.
rotate = Rotate the secret
rotate-revoke = The secret has leaked: stop signing with it at once
rotate-revoke-hint = Your endpoint will then refuse every request, retries included, until it has the new one.
rotate-warning = New events are signed with the new secret at once, so your endpoint will refuse them until it has that secret. Be ready to install it.
rotate-may-disable = Enough refusals in a row disable the webhook.
rotated-warning = New events are already signed with it. Install it now, then replay whatever is under Failures.
rotate-confirm = Rotate now
disable = Disable
disable-help = Nothing more is sent. Pending deliveries and new events are kept under Failures, ready to replay.
disable-confirm = Disable webhook
enable = Enable without replaying
enable-help = New events are sent again. What it missed stays under Failures.
enable-confirm = Enable webhook
webhook-delete-help = Its pending deliveries are cancelled. This cannot be undone.
webhook-delete-confirm = Delete webhook

## Tests

test = Test
test-type = Event to send
test-title = Test result
test-lead = Signed and sent like a real delivery, once. It does not affect the webhook's health.
test-passed = Accepted
test-failed = Failed
test-again = Test again
back-to-webhook = Back to the webhook
request = Request
response = Response
empty-body = The response has no body.
no-answer = No response came.
test-values-hidden = The values of custom headers were sent, and are hidden here.
test-headers-cut = The response's headers were too long or did not end. Only their start is shown.
test-body-cut = The body was too long or did not end. Only its first { $bytes } bytes are shown.
test-body-altered = The body is not all UTF-8 text. What is not is shown as �.

## Deliveries

deliveries-lead = Each event on its way to each webhook, newest first.
deliveries-search = Delivery ID, event ID or subject
deliveries-empty = No deliveries yet
deliveries-empty-help = They appear here when an event happens that a webhook subscribes to. Tests are not listed.
deliveries-no-match = No delivery matches
deliveries-no-match-help = An ID or a subject must be given whole. Live and test deliveries are kept apart, and old ones are removed.
status = Status
status-pending = Pending
status-in-flight = In flight
status-delivered = Delivered
status-dead = Failed
status-cancelled = Cancelled
event = Event
event-type = Event type
event-id = Event ID
delivery-id = Delivery ID
subject = Subject
ended = Ended
last-answer = Last response
not-attempted = Not sent
next-attempt = Next attempt
in-flight-help = An attempt is in flight. Reload the page for its result.
held-by-pause = It waits until sending resumes.
body-erased = The event has been erased, and its body with it.
retry-now = Retry now
replay = Replay
dead-because-retries_exhausted = Every attempt failed. It is sent again only if you replay it.
dead-because-rejected = The endpoint gave a response that is not retried. It is sent again only if you replay it.
dead-because-webhook_disabled = The webhook was disabled. It is sent again only if you replay it.
attempts-empty = No attempts
attempts-empty-help = Nothing has been sent to the endpoint for this delivery.
headers-rebuilt = Headers are not stored. These are rebuilt for the last attempt from the current settings, with the signature and custom values hidden.
exact-body = The exact body, without the spacing added here
link-expired = Link expired
link-expired-title = The link in { $fields } has expired
link-expired-help = A replay sends the same body, with the same expired link. Fetch the document from { $platform } by its ID instead.
dismiss = Dismiss
dismiss-help = It leaves Failures and can no longer be replayed.
dismiss-confirm = Dismiss delivery

## Failures

failures-lead = Deliveries that will not be tried again by themselves. They stay here until you replay or dismiss them.
failures-of-all = Show all webhooks
failures-empty = No failures
failures-empty-help = When a delivery cannot be made, it waits here for you to replay it.
failures-page-empty = Nothing is left on this page
failures-page-empty-help = There may be newer failures.
reason = Reason
reason-retries_exhausted = Out of attempts
reason-rejected = Rejected
reason-webhook_disabled = Webhook disabled
select = Select
select-all = Select all on this page
replay-selected = Replay selected
replay-range = Replay a time range, or dismiss it
replay-range-help = Replays every failure created in that time, on all pages. Leave both times empty to replay them all.
replay-range-confirm = Replay all in range
all-webhooks = All webhooks

## Settings

settings-lead = These apply to both live and test.
notify-email-hint = We write to it when a webhook keeps failing or is disabled. A shared inbox works best.

## Replays

replay-open = Send again…
replay-title = Send again
replay-what = What to send
replay-tick-one = Tick at least one.
kind-dead = Failures
kind-hint-dead = Deliveries that were given up on.
kind-pending = Waiting retries
kind-hint-pending = Each gets an extra attempt now, and keeps its schedule.
kind-delivered = Delivered events
kind-hint-delivered = Your endpoint gets them a second time, with the same IDs.
kind-missing = Events that it never got
kind-hint-missing = From before this webhook was created, or subscribed to them.
replay-types = Event types (optional)
replay-types-hint = One on each line, or separated by commas. A * stands for any text. Leave the times and types empty for everything.
replay-count = Count
replay-counted = { $count ->
    [0] There is nothing to send
    [one] 1 delivery would be sent
   *[other] { $number } deliveries would be sent
}
replay-elsewhere = { $count ->
    [one] Another of your webhooks already got 1 of these events.
   *[other] Another of your webhooks already got { $number } of these events.
} They keep their event IDs but have new delivery IDs, so an endpoint that goes by delivery IDs will take them as new.
replay-confirm = Send them
replay-recent = Recent replays
job-of-replay = Replay
job-of-dismiss = Dismissal
job-running = Running
job-done = Done
job-stopped = Stopped
job-progress = { $done } of { $all }
job-help-running = New events go first. You can close this page.
job-help-done = Each has been sent. Any that failed again follows its retry schedule.
job-help-stopped = Nothing more is sent. The rest are as they were before, and another replay can send them.
job-refresh = Refresh
job-stop = Stop
job-deliveries = See the deliveries
attempts-left = { $count ->
    [one] 1 scheduled attempt is left.
   *[other] { $count } scheduled attempts are left.
} Retrying by hand uses up none.
dismiss-range = Dismiss them instead
dismiss-range-help = Every failure of that webhook and time leaves this list, and can no longer be replayed.
dismiss-range-confirm = Dismiss all in range

## Events

events-lead = What has happened, newest first, and where it was sent.
events-search = Event ID or subject
events-empty = No events yet
events-empty-help = They appear here as they happen, whether or not a webhook gets them.
events-no-match = No event matches
events-no-match-help = An ID, a subject or a tag must be given whole. Live and test events are kept apart, and old ones are removed.
event-data = Data
occurred = Occurred
erased = Erased
tag = Tag
tags = Tags
matched-none = It matched no webhook when it happened.
deliveries-expired = { $count ->
    [one] 1 old delivery of it has been removed.
   *[other] { $count } old deliveries of it have been removed.
}
timeline = Timeline
timeline-lead = Every event of this subject, newest first, with each attempt to deliver it.
timeline-download = Download as CSV
webhook-now = Webhook, with its present URL
trigger-scheduled = Scheduled
trigger-manual = By hand
route-fetched = fetched by the receiver
route-unknown = It is not known where this attempt went, or whether it was by hand.
