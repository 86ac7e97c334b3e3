# For `promtool test rules`. Each series has a value for each minute. All is well, or only just, for
# twenty minutes, and then the trouble begins.
rule_files: [../alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="waypost",instance="a"}'
        values: 1x20 0x30
    alert_rule_test:
      - { alertname: WaypostWorkerDown, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostWorkerDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, job: waypost, instance: a }
            exp_annotations:
              summary: a does not answer
              runbook: docs/runbook.md#no-worker
  - interval: 1m
    input_series:
      - series: 'up{job="waypost",instance="a"}'
        values: 1x20 stale
    alert_rule_test:
      - { alertname: WaypostNoWorker, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostNoWorker
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, job: waypost }
            exp_annotations:
              summary: Prometheus knows of no worker
              runbook: docs/runbook.md#no-worker
  - interval: 1m
    input_series:
      - series: 'waypost_http_request_duration_seconds_bucket{route="/v1/holds",le="1"}'
        values: 0+100x20 2090+90x30
      - series: 'waypost_http_request_duration_seconds_bucket{route="/v1/holds",le="2.5"}'
        values: 0+100x51
      - series: 'waypost_http_request_duration_seconds_bucket{route="/v1/holds",le="+Inf"}'
        values: 0+100x51
    alert_rule_test:
      - { alertname: WaypostCheckoutSlow, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostCheckoutSlow
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, route: /v1/holds }
            exp_annotations:
              summary: One request in a hundred to /v1/holds takes over a second
              runbook: docs/runbook.md#requests-are-slow
  - interval: 1m
    input_series:
      - series: 'waypost_dependency_up{name="redis",instance="a"}'
        values: 1x50
      - series: 'waypost_dependency_up{name="redis",instance="b"}'
        values: 1x20 0x30
    alert_rule_test:
      - { alertname: WaypostDependencyDown, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostDependencyDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, name: redis }
            exp_annotations:
              summary: redis is unreachable, full or read-only
              runbook: docs/runbook.md#a-server-is-down
  - interval: 1m
    input_series:
      - series: 'waypost_job_failing{name="payments"}'
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: WaypostJobFailing, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostJobFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, name: payments }
            exp_annotations:
              summary: The job payments is failing
              runbook: docs/runbook.md#a-job-is-failing
  - interval: 1m
    input_series:
      - series: 'waypost_critical_problems{instance="a"}'
        values: NaN NaN _x30 NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
      - series: 'waypost_critical_problems{instance="b"}'
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: WaypostCriticalProblem, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostCriticalProblem
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: The console has shown a critical problem for five minutes
              runbook: docs/runbook.md#a-job-is-failing
  - interval: 1m
    input_series:
      - series: 'waypost_tasks_stuck{instance="a"}'
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: WaypostTaskStuck, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostTaskStuck
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations:
              summary: A task on a is stuck
              runbook: docs/runbook.md#a-task-is-stuck-or-failing
  - interval: 1m
    input_series:
      - series: 'waypost_task_failures_total{task="journal"}'
        values: 0 3x19 4+1x30
    alert_rule_test:
      - { alertname: WaypostTaskFailing, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostTaskFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, task: journal }
            exp_annotations:
              summary: journal keeps failing
              runbook: docs/runbook.md#a-task-is-stuck-or-failing
  - interval: 1m
    input_series:
      - series: 'waypost_outbox_oldest_age_seconds{source="orders"}'
        values: 290x20 350+60x30
    alert_rule_test:
      - { alertname: WaypostOutboxBehind, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostOutboxBehind
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, source: orders }
            exp_annotations:
              summary: Outbox orders is five minutes behind
              runbook: docs/runbook.md#an-outbox-is-behind
  - interval: 1m
    input_series:
      - series: 'waypost_outbox_failing_since_seconds{source="orders"}'
        values: 0x20 60+60x30
    alert_rule_test:
      - { alertname: WaypostOutboxFailing, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostOutboxFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, source: orders }
            exp_annotations:
              summary: Outbox orders cannot be read or sent
              runbook: docs/runbook.md#an-outbox-is-behind
  - interval: 1m
    input_series:
      - series: 'waypost_catalog_slot_retained_bytes{source="orders"}'
        values: 4000000000x20 6000000000x30
    alert_rule_test:
      - { alertname: WaypostSlotKeepsWal, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostSlotKeepsWal
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page, source: orders }
            exp_annotations:
              summary: PostgreSQL keeps over 5 GB of WAL for the slot of source orders
              runbook: docs/runbook.md#a-slot-keeps-wal
  - interval: 1m
    input_series:
      - series: 'waypost_catalog_lag_seconds{source="orders"}'
        values: 1x50
      - series: 'waypost_catalog_troubles{source="orders"}'
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: WaypostCatalogSourceBehind, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostCatalogSourceBehind
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, source: orders }
            exp_annotations:
              summary: Catalog source orders is behind or failing
              runbook: docs/runbook.md#a-catalog-source-is-behind
  - interval: 1m
    input_series:
      - series: 'waypost_catalog_removals_withheld{source="orders"}'
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: WaypostCatalogRemovalsWithheld, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostCatalogRemovalsWithheld
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, source: orders }
            exp_annotations:
              summary: A comparison of orders would take much of it off sale
              runbook: docs/runbook.md#a-comparison-has-stopped-to-ask
  - interval: 1m
    input_series:
      - series: 'waypost_catalog_overbooked{source="orders"}'
        values: 0x20 2x30
    alert_rule_test:
      - { alertname: WaypostOverbooked, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostOverbooked
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, source: orders }
            exp_annotations:
              summary: More is sold than source orders has capacity for
              runbook: docs/runbook.md#more-is-sold-than-there-is
  - interval: 1m
    input_series:
      - series: 'waypost_dead_letters'
        values: 0x10 1x9 2x30
    alert_rule_test:
      - { alertname: WaypostDeadLetters, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostDeadLetters
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Dead letters are parked
              runbook: docs/runbook.md#dead-letters
  - interval: 1m
    input_series:
      - series: 'waypost_index_behind_seconds'
        values: 290x20 350+60x30
    alert_rule_test:
      - { alertname: WaypostIndexBehind, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostIndexBehind
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Catalog changes are not reaching search
              runbook: docs/runbook.md#search-is-stale
  - interval: 1m
    input_series:
      - series: 'waypost_rebuild_failed'
        values: 0x20 1x30
    alert_rule_test:
      - { alertname: WaypostRebuildFailed, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostRebuildFailed
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: The last rebuild failed
              runbook: docs/runbook.md#a-rebuild-failed
  - interval: 1m
    input_series:
      - series: 'waypost_holds_journal'
        values: 9000x20 11000x30
    alert_rule_test:
      - { alertname: WaypostJournalGrowing, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostJournalGrowing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: Holds are not reaching PostgreSQL
              runbook: docs/runbook.md#the-hold-journal-is-growing
  - interval: 1m
    input_series:
      - series: 'waypost_payments_total{outcome="confirmed"}'
        values: 0+500x51
      - series: 'waypost_payments_total{outcome="sold_out"}'
        values: 0+1x20 25+5x30
    alert_rule_test:
      - { alertname: WaypostRefundsRequired, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostRefundsRequired
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Many payments need a refund
              runbook: docs/runbook.md#paid-but-no-seat
  - interval: 1m
    input_series:
      - series: 'waypost_refund_ratio'
        values: 0.5x50
      - series: 'waypost_payments_total{outcome="wrong_amount"}'
        values: 1x20 2+1x30
    alert_rule_test:
      - { alertname: WaypostRefundsCommon, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostRefundsCommon
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A fifth of the latest payments need a refund
              runbook: docs/runbook.md#paid-but-no-seat
  - interval: 1m
    input_series:
      - series: 'waypost_model_failures_total{provider="bedrock"}'
        values: 2x20 4+2x30
    alert_rule_test:
      - { alertname: WaypostModelFailing, eval_time: 20m, exp_alerts: [] }
      - alertname: WaypostModelFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: ticket, provider: bedrock }
            exp_annotations:
              summary: Calls to bedrock are failing
              runbook: docs/runbook.md#a-model-is-failing
