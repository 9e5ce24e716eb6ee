## What a form achieved. `done-` is good news and `warn-` is not. `held-` takes the place of either
## while sending is paused.

done-saved = Saved.
warn-saved-without-headers = Saved. The stored custom headers were removed, since they are never sent to a new host: enter them again if it needs them.
done-signed-out = You have signed out.
done-enabled = The webhook is enabled.
done-enabled-and-replayed = The webhook is enabled, and what it missed is being sent: { $count ->
    [one] 1 delivery.
   *[other] { $count } deliveries.
}
held-enabled-and-replayed = The webhook is enabled. What it missed goes out when sending resumes: { $count ->
    [one] 1 delivery.
   *[other] { $count } deliveries.
}
done-missed-nothing = It had missed nothing.
done-webhook-deleted = The webhook was deleted.
done-dismissed = The delivery was dismissed.
done-resumed = Sending has resumed.
held-resumed = This tenant's own pause has ended, but nothing is sent while the whole platform is paused.
done-webhooks-enabled = Webhooks re-enabled: { $count }.
warn-nothing-to-recover = Nothing failed in that time that could be replayed, and no webhook was re-enabled.
done-tenant-created = The tenant was created.
done-tenant-deleted = The tenant and its data were deleted.
done-logins-ended = All of this tenant's portal logins and links have ended.
done-key-revoked = The key was revoked.

## Replays

warn-nothing-chosen = Nothing was replayed: tick the deliveries first.
warn-nothing-in-range = No failure was created in that time, so nothing was replayed.
warn-nothing-replayed = Nothing was sent.
done-replayed = { $count ->
    [one] 1 delivery is being sent again.
   *[other] { $count } deliveries are being sent again.
}
held-replayed = { $count ->
    [one] 1 delivery will be sent again when sending resumes.
   *[other] { $count } deliveries will be sent again when sending resumes.
}
warn-replayed-when-resumed = Deliveries that go out when their tenant is resumed: { $count }.
warn-skipped-Delivered = Skipped { $count } that had been delivered since the page was loaded.
warn-skipped-InFlight = Skipped { $count } with an attempt in flight.
warn-skipped-Queued = Skipped { $count } that had been replayed already.
warn-skipped-Cancelled = Skipped { $count } that had been dismissed or cancelled.
warn-skipped-Erased = Skipped { $count } whose event has been erased.
warn-skipped-WebhookDisabled = Skipped { $count } whose webhook is disabled: enable it first.
warn-skipped-WebhookDeleted = Skipped { $count } whose webhook has been deleted.
warn-skipped-Missing = Skipped { $count } that had been removed.
done-dismissed-many = Failures dismissed: { $count }.
warn-nothing-dismissed = No failure was created in that time, so nothing was dismissed.
done-recovered-letters = Dead letters to be sent again: { $count }.
done-recovered-retries = Waiting retries that get an extra attempt: { $count }.
held-recovered-letters = Dead letters that go out when sending resumes: { $count }.
held-recovered-retries = Waiting retries that get an extra attempt when sending resumes: { $count }.
