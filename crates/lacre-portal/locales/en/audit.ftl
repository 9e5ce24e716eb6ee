## The actors and actions of the audit log

actor-platform = Platform key { $key }
actor-tenant = Tenant key { $key }
actor-in-console = { $key }, in the console
actor-in-portal = { $key }, in the portal
actor-command-line = The command line, without a key
actor-by-link = A portal user. The link came from: { $key }
action-branding-update = Changed the branding
action-console-sign_in = Signed in to the console
action-delivery-dismiss = Dismissed a delivery
action-delivery-replay = Replayed a delivery
action-event-erase = Erased an event
action-job-stop = Stopped a replay or a dismissal
action-key-create = Created a key
action-key-reset_admin = Reset the admin key
action-key-revoke = Revoked a key
action-listener-close = Stopped listening
action-listener-create = Began to listen
action-portal-link = Made a portal link
action-portal-open = Opened a portal
action-portal-revoke_logins = Ended the portal logins
action-sending-pause = Paused sending
action-sending-recover = Recovered from an outage
action-sending-resume = Resumed sending
action-subject-erase = Erased a subject's events
action-tag-erase = Erased the events with a tag
action-tenant-create = Created a tenant
action-tenant-delete = Deleted a tenant
action-tenant-update = Changed a tenant
action-webhook-create = Created a webhook
action-webhook-delete = Deleted a webhook
action-webhook-disable = Disabled a webhook
action-webhook-dismiss = Dismissed a webhook's failures
action-webhook-enable = Enabled a webhook
action-webhook-enable_and_replay = Enabled a webhook and replayed its failures
action-webhook-recover = Re-enabled a webhook after an outage
action-webhook-replay = Replayed to a webhook in bulk
action-webhook-rotate_secret = Rotated a secret
action-webhook-update = Changed a webhook

## What an entry changed or touched

audit-events = { $count ->
    [one] 1 event
   *[other] { $number } events
}
audit-deliveries = { $count ->
    [one] 1 delivery
   *[other] { $number } deliveries
}
audit-nothing = none
audit-true = yes
audit-false = no
audit-hidden = (what changed is not shown)
