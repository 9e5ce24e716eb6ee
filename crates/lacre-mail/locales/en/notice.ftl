subject = [{ $platform }] Your { $environment } webhook to { $origin } has been disabled

opening = { $platform } has stopped sending events to your webhook at { $origin }.
why = { $reason ->
    [endpoint_gone] The endpoint answered that it no longer exists.
    [consecutive_failures] { $failures ->
        [one] A delivery to it failed for good.
       *[other] { $failures } deliveries in a row failed for good.
    }
    [failing_too_long] Its deliveries have been failing for too long, without one success.
   *[manual] It was disabled by hand.
}

fact-account = Account: { $tenant }
fact-environment = Environment: { $environment }
fact-webhook = Webhook: { $id }
fact-description = Description: { $description }
fact-time = Disabled at: { $time }
fact-status = Last answer: HTTP { $status }

meanwhile = Nothing has been lost. What was pending, and each new event for this webhook, is kept as a dead letter that you can replay. Once the webhook has been disabled for 30 days, new events are no longer kept for it.

recovery =
    To recover:

    1. Mend the endpoint, or change the webhook's URL. A test send shows you what it answers, and works while the webhook is disabled.
    2. Open the webhook in the portal and press the button that re-enables it and replays what it missed. Or make this call with your sk_{ $environment }_ key:

       POST { $url }/enable
       Authorization: Bearer <your key>
       Content-Type: application/json

    {"   {"}"replay": true{"}"}

warning-subject = [{ $platform }] Your { $environment } webhook to { $origin } is failing
warning-opening = { $platform } cannot deliver events to your webhook at { $origin }.
warning-why = Every attempt since the time below has failed.
fact-since = Failing since: { $time }
warning-meanwhile = Nothing has been lost. The webhook is still active, and each delivery is retried or kept as a dead letter that you can replay.

warning-recovery =
    To recover:

    1. Mend the endpoint, or change the webhook's URL. Any of its deliveries in the portal shows what went wrong.
    2. Open the webhook in the portal and send it again what it missed. Or make this call with your sk_{ $environment }_ key:

       POST { $url }/replay
       Authorization: Bearer <your key>
       Content-Type: application/json

    {"   {"}"include": ["dead", "pending"]{"}"}
