# Prometheus rules. They expect the workers to be scraped as job "waypost".
groups:
  - name: waypost
    rules:
      - alert: WaypostWorkerDown
        expr: up{job="waypost"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          runbook: docs/runbook.md#no-worker
      - alert: WaypostNoWorker
        expr: absent(up{job="waypost"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Prometheus knows of no worker"
          runbook: docs/runbook.md#no-worker
      - alert: WaypostCheckoutSlow
        expr: >-
          histogram_quantile(0.99, sum by (route, le) (
            rate(waypost_http_request_duration_seconds_bucket{route=~"/v1/holds.*"}[5m])
          )) > 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "One request in a hundred to {{ $labels.route }} takes over a second"
          runbook: docs/runbook.md#requests-are-slow
      - alert: WaypostDependencyDown
        expr: min by (name) (waypost_dependency_up) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.name }} is unreachable, full or read-only"
          runbook: docs/runbook.md#a-server-is-down
      - alert: WaypostJobFailing
        expr: max by (name) (waypost_job_failing) > 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "The job {{ $labels.name }} is failing"
          runbook: docs/runbook.md#a-job-is-failing
      - alert: WaypostCriticalProblem
        expr: max(waypost_critical_problems) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "The console has shown a critical problem for five minutes"
          runbook: docs/runbook.md#a-job-is-failing
      - alert: WaypostTaskStuck
        expr: waypost_tasks_stuck > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "A task on {{ $labels.instance }} is stuck"
          runbook: docs/runbook.md#a-task-is-stuck-or-failing
      - alert: WaypostTaskFailing
        expr: sum by (task) (rate(waypost_task_failures_total[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.task }} keeps failing"
          runbook: docs/runbook.md#a-task-is-stuck-or-failing
      - alert: WaypostOutboxBehind
        expr: max by (source) (waypost_outbox_oldest_age_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Outbox {{ $labels.source }} is five minutes behind"
          runbook: docs/runbook.md#an-outbox-is-behind
      - alert: WaypostOutboxFailing
        expr: min by (source) (waypost_outbox_failing_since_seconds) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Outbox {{ $labels.source }} cannot be read or sent"
          runbook: docs/runbook.md#an-outbox-is-behind
      - alert: WaypostSlotKeepsWal
        expr: >-
          max by (source) (waypost_outbox_slot_retained_bytes) > 5e9
          or max by (source) (waypost_catalog_slot_retained_bytes) > 5e9
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "PostgreSQL keeps over 5 GB of WAL for the slot of source {{ $labels.source }}"
          runbook: docs/runbook.md#a-slot-keeps-wal
      - alert: WaypostCatalogSourceBehind
        expr: >-
          max by (source) (waypost_catalog_lag_seconds) > 300
          or max by (source) (waypost_catalog_troubles) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Catalog source {{ $labels.source }} is behind or failing"
          runbook: docs/runbook.md#a-catalog-source-is-behind
      - alert: WaypostCatalogRemovalsWithheld
        expr: max by (source) (waypost_catalog_removals_withheld) > 0
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: "A comparison of {{ $labels.source }} would take much of it off sale"
          runbook: docs/runbook.md#a-comparison-has-stopped-to-ask
      - alert: WaypostOverbooked
        expr: max by (source) (waypost_catalog_overbooked) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "More is sold than source {{ $labels.source }} has capacity for"
          runbook: docs/runbook.md#more-is-sold-than-there-is
      - alert: WaypostDeadLetters
        expr: max(waypost_dead_letters) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Dead letters are parked"
          runbook: docs/runbook.md#dead-letters
      - alert: WaypostIndexBehind
        expr: max(waypost_index_behind_seconds) > 300
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Catalog changes are not reaching search"
          runbook: docs/runbook.md#search-is-stale
      - alert: WaypostRebuildFailed
        expr: max(waypost_rebuild_failed) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The last rebuild failed"
          runbook: docs/runbook.md#a-rebuild-failed
      - alert: WaypostJournalGrowing
        expr: max(waypost_holds_journal) > 10000
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "Holds are not reaching PostgreSQL"
          runbook: docs/runbook.md#the-hold-journal-is-growing
      - alert: WaypostRefundsRequired
        expr: sum(increase(waypost_payments_total{outcome!="confirmed"}[15m])) > 20
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Many payments need a refund"
          runbook: docs/runbook.md#paid-but-no-seat
      - alert: WaypostRefundsCommon
        expr: >-
          max(waypost_refund_ratio) >= 0.2
          and sum(increase(waypost_payments_total{outcome!="confirmed"}[15m])) >= 5
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: "A fifth of the latest payments need a refund"
          runbook: docs/runbook.md#paid-but-no-seat
      - alert: WaypostModelFailing
        expr: sum by (provider) (increase(waypost_model_failures_total[15m])) > 10
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Calls to {{ $labels.provider }} are failing"
          runbook: docs/runbook.md#a-model-is-failing
