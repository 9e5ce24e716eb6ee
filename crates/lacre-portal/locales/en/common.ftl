## The frame

skip = Skip to content
sections = Sections
console = Console
read-only = Read-only
sign-out = Sign out
times-in-utc = Times are in UTC.
environment = Environment
environment-live = Live
environment-test = Test
environment-note-live = Real events, sent to real endpoints.
environment-note-test = Nothing here reaches a live webhook.
language = Language
language-en = English
language-es = Español
tab-webhooks = Webhooks
tab-deliveries = Deliveries
tab-failures = Failures
tab-guide = Guide
tab-settings = Settings
tab-overview = Overview
tab-tenants = Tenants
tab-failing = Failing
tab-notices = Notices
tab-keys = Keys
tab-audit = Audit log
tab-branding = Branding

## Words of many pages

save = Save
cancel = Cancel
edit = Edit
delete = Delete
search = Search
clear = Clear
any = Any
see-all = See all
manage = Manage
details = Details
id = ID
name = Name
created = Created
attempts = Attempts
since = From (UTC)
until = To (UTC)
copy = Copy
copied = Copied
pages = Pages
newest = Newest
older = Older
go-back = Go back
shown-once = Copy it now and keep it somewhere safe. It is not shown again.
secret-saved = I have saved it
notify-email = Email for notices
health = Health
health-active = Active
health-failing = Failing
health-disabled = Disabled
health-listener = Listener
time-now = just now
time-ago = { $distance } ago
time-in = in { $distance }

## Charts

chart-succeeded = Succeeded
chart-failed = Failed
chart-counts = { $succeeded } succeeded, { $failed } failed
chart-latency = Response time (ms)
chart-mean = Mean
chart-empty = No attempts in this period
chart-empty-help = Successes, failures and response times appear here as events are sent. Tests are not counted.

## What a form achieved

done-saved = Saved.
done-saved-without-headers = Saved. The stored custom headers were removed, since they are never sent to a new host: enter them again if it needs them.
done-signed-out = You have signed out.
done-enabled = The webhook is enabled.
done-enabled-and-replayed = The webhook is enabled, and what it missed is being sent.
done-webhook-deleted = The webhook was deleted.
done-dismissed = The delivery was dismissed.
done-nothing-chosen = Nothing was replayed: tick the deliveries first.
done-replayed = { $count ->
    [0] There was nothing to replay.
    [one] 1 delivery is being sent again.
   *[other] { $count } deliveries are being sent again.
}
done-replayed-some = Being sent again: { $count }. The others could not be replayed; open one to see why.
done-resumed = Sending has resumed.
done-recovered = The failures of that time are being replayed. Webhooks re-enabled: { $count }.
done-tenant-created = The tenant was created.
done-tenant-deleted = The tenant and its data were deleted.
done-logins-ended = All of this tenant's portal logins and links have ended.
done-key-revoked = The key was revoked.

## Errors, by their code in the API

error-other = That did not work.
error-signed_out = Your link or login has expired.
signed-out-help = To get in again, open your webhook settings from { $platform }.
error-stale_form = That form is out of date, so nothing was changed. Open the page again.
error-not_found = There is nothing here. It may have been deleted.
error-forbidden = This login can look, but cannot change anything.
error-unauthorized = That key is not valid. It may have been revoked.
error-wrong_kind_of_key = The console needs a platform key with scope admin or read.
error-rate_limited = Too many requests. Wait a moment and try again.
error-too_large = That is too large.
error-store_unavailable = The service is unavailable just now. Try again in a moment.
error-invalid_cursor = That page of the list does not exist.
error-paused = Sending is paused, so no test can be sent just now.
error-too_many_webhooks = You have as many webhooks as are allowed. Edit or delete one.
error-webhook_disabled = The webhook is disabled. Enable it first.
error-webhook_deleted = The webhook has been deleted, so there is nowhere to send this.
error-delivery_cancelled = A cancelled delivery cannot be replayed.
error-event_erased = The event has been erased, and its body with it.
error-not_a_dead_letter = Only a failed delivery can be dismissed.
error-tenant_exists = Another tenant has that ID.
error-tenant_has_webhooks = The contract cannot change while the tenant has webhooks.
error-not_confirmed = That is not the tenant's ID, so nothing was deleted.

## Refused fields, by their name in the API

invalid-url = That URL cannot be used. It must be public and start with https://.
invalid-description = The description cannot be saved.
invalid-events = Check the event types.
invalid-headers = Check the custom headers.
invalid-maxConcurrency = Requests at once must be a whole number from 1 to 1,000, or empty.
invalid-rateLimit = Requests per second must be a whole number from 1 to 100,000, or empty.
invalid-notifyEmail = That is not an email address that notices can go to.
invalid-since = Check the start of the time range.
invalid-until = Check the end of the time range.
invalid-id = That ID cannot be used.
invalid-name = That name cannot be used.
invalid-color = The colour must be written as #rrggbb.
invalid-logo = The logo must be a PNG, JPEG, WebP or SVG image of up to 100 KiB.
invalid-frameOrigins = Check the origins.
