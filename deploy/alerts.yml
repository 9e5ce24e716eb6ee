# Example rules. The thresholds are a starting point. In prometheus.yml:
#
#   rule_files: [alerts.yml]
#   scrape_configs:
#     - job_name: lacre
#       authorization: { credentials_file: /etc/prometheus/lacre-read.key }
#       static_configs: [{ targets: ["127.0.0.1:8420"] }]
groups:
  - name: lacre
    rules:
      - alert: LacreDown
        expr: up{job="lacre"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot read its store."

      - alert: LacreNotReady
        expr: lacre_ready == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} sends nothing; /readyz says why, such as a wrong clock."

      - alert: LacreCannotCommit
        expr: rate(lacre_store_failures_total[1m]) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store, so publishers get 503."

      - alert: LacreCannotSend
        expr: rate(lacre_attempts_total{outcome="own_fault"}[5m]) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its proxy, or is out of file descriptors."

      - alert: LacreMostAttemptsFail
        expr: >
          sum(rate(lacre_attempts_total{outcome="failure"}[5m]))
          / sum(rate(lacre_attempts_total[5m])) > 0.9
          and sum(rate(lacre_attempts_total[5m])) > 1
        for: 10m
        labels: { severity: page }
        annotations:
          summary: If the fault is in your own network, pause sending before webhooks are disabled.

      - alert: LacreMostTenantsFailing
        expr: max(lacre_most_tenants_failing) == 1
        labels: { severity: page }
        annotations:
          summary: Most tenants have begun to fail at once. Their warnings are held for three hours.

      - alert: LacreOutboxFailing
        expr: rate(lacre_outbox_failures_total[1m]) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot take events from the outbox; its log says why."

      - alert: LacreOverloaded
        expr: rate(lacre_publishes_shed_total[1m]) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Events arrive faster than the store takes them.

      - alert: LacreDeliveriesLate
        expr: max(lacre_oldest_due_age_seconds) > 300 unless max(lacre_paused) == 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Due deliveries are waiting, for a worker, a slow receiver or a paused tenant.

      - alert: LacreLeftPaused
        expr: lacre_paused == 1
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} sends nothing until POST /v1/resume."

      - alert: LacreDeadLettersGrowing
        expr: max(delta(lacre_dead_letters[1h])) > 1000
        labels: { severity: ticket }
        annotations:
          summary: Dead letters are piling up; the console lists the failing webhooks.

      - alert: LacreMoreWebhooksFailing
        expr: max(lacre_webhooks_failing) > 10 + 2 * max(lacre_webhooks_failing offset 1d)
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Far more webhooks are failing than a day ago; the console lists them.

      - alert: LacreWebhooksHeld
        expr: max(lacre_webhooks_held) > 10
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: Many receivers are down or take less than is due; the console says which.

      - alert: LacreStoreFillingUp
        # In place of 100e9, put four fifths of the store's disk.
        expr: max(predict_linear(lacre_store_size_bytes[1d], 7 * 86400)) > 100e9
        for: 6h
        labels: { severity: ticket }
        annotations:
          summary: At this rate the store is too large within a week; add disk or shorten --retention.

      - alert: LacreNoticesWaiting
        expr: max(lacre_notices_waiting) > 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: A tenant has not been told of a failing or disabled webhook; the console says why.

      - alert: LacreOutboxBehind
        expr: max(min_over_time(lacre_outbox_rows{state="waiting"}[10m])) > 1000
        labels: { severity: ticket }
        annotations:
          summary: Rows reach the outbox faster than they are taken, or need a missing contract.

      - alert: LacreOutboxRowsInvalid
        expr: max(lacre_outbox_rows{state="invalid"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: Events were not published; see the column `error` of lacre_outbox.
