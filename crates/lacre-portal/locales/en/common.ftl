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
tab-events = Events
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
signed-out-help = To get in again, open your webhook settings from { $platform }.
form-kept-help = What you typed is kept. Once you are back in, from another tab, continue here.
form-kept = Return to the form
clash = Someone else has changed this to: { $value }
    Save again to replace that with yours.
clash-emptied = Someone else has emptied this. Save again to replace that with yours.
shown-once = Copy it now and keep it somewhere safe. It is not shown again.
secret-saved = I have saved it
notify-email = Email for notices
health = Health
health-active = Active
health-failing = Failing
health-disabled = Disabled
health-held = Held
health-set-aside = Set aside
health-listener = Listener
hold-retry_after = The endpoint asked for a pause, with Retry-After.
hold-unavailable = The endpoint seems to be down, so it gets only a few requests a second until one is answered.
hold-at_capacity = The endpoint slows down or refuses when it is sent more at once, so it gets only what it can take.
hold-until = It is next tried { $when }.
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
