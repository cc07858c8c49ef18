# Written by `make generate` from deploy/prometheus/alerts.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: blockboost
spec:
  # Each alert has an entry in docs/guides/runbook.md. The scrape job's name must contain "blockboost".
  groups:
    - name: blockboost
      rules:
        - alert: BlockBoostDown
          expr: up{job=~".*blockboost.*"} == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} does not answer."
            runbook: docs/guides/runbook.md#blockboostdown

        - alert: BlockBoostAbsent
          expr: absent(blockboost_ready)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "No BlockBoost process is being scraped."
            runbook: docs/guides/runbook.md#blockboostabsent

        - alert: BlockBoostRestarting
          expr: changes(process_start_time_seconds{job=~".*blockboost.*"}[30m]) >= 3
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} keeps restarting."
            runbook: docs/guides/runbook.md#blockboostrestarting

        - alert: BlockBoostNotReady
          expr: blockboost_ready == 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} has not been ready for half an hour."
            runbook: docs/guides/runbook.md#blockboostnotready

        - alert: BlockBoostStalled
          expr: >-
            blockboost_commits_total > 0 and rate(blockboost_commits_total[5m]) == 0
            and blockboost_build_progress_ratio == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.instance }} has stopped committing."
            runbook: docs/guides/runbook.md#blockbooststalled

        - alert: BlockBoostFallingBehind
          expr: blockboost_lag_messages > 1000 and deriv(blockboost_lag_messages[10m]) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The lag of {{ $labels.instance }} is large and growing."
            runbook: docs/guides/runbook.md#blockboostfallingbehind

        - alert: BlockBoostAborts
          expr: increase(blockboost_aborts_total[15m]) > 5
          labels: {severity: warning}
          annotations:
            summary: "Transactions of {{ $labels.instance }} keep failing."
            runbook: docs/guides/runbook.md#blockboostaborts

        - alert: BlockBoostDeadLetters
          expr: >-
            sum by (job) (rate(blockboost_dead_letters_total[5m]))
            > 0.01 * sum by (job) (rate(blockboost_records_total[5m]))
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Over 1% of the messages of {{ $labels.job }} are dead letters."
            runbook: docs/guides/runbook.md#blockboostdeadletters

        - alert: BlockBoostDropRate
          expr: >-
            sum by (job) (rate(blockboost_dropped_duplicates_total[5m]))
            > 0.2 * sum by (job) (rate(blockboost_resolved_records_total[5m]))
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Over 20% of the messages of {{ $labels.job }} are dropped as duplicates."
            runbook: docs/guides/runbook.md#blockboostdroprate

        - alert: BlockBoostMemory
          expr: process_resident_memory_bytes > 0.85 * (blockboost_memory_budget_bytes > 0)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} is near the memory budget at which it stops."
            runbook: docs/guides/runbook.md#blockboostmemory

        - alert: BlockBoostModelRefused
          expr: increase(blockboost_models_refused_total[1h]) > 0
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} refused an activated model."
            runbook: docs/guides/runbook.md#blockboostmodelrefused

        - alert: BlockBoostLowIndexRecall
          expr: >-
            increase(blockboost_scanned_pairs_found_total[6h])
            < 0.95 * (increase(blockboost_scanned_pairs_total[6h]) >= 200)
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "The index of {{ $labels.instance }} misses over 5% of the pairs within delta."
            runbook: docs/guides/runbook.md#blockboostlowindexrecall

        - alert: BlockBoostHotBuckets
          expr: rate(blockboost_capped_probes_total[15m]) > 0.25 * rate(blockboost_probes_total[15m])
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Over a quarter of the probes of {{ $labels.instance }} meet a capped bucket."
            runbook: docs/guides/runbook.md#blockboosthotbuckets

        - alert: BlockBoostFieldMissing
          expr: blockboost_missing_ratio - blockboost_trained_missing_ratio > 0.3
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "The field {{ $labels.field }} is missing far more often than in training."
            runbook: docs/guides/runbook.md#blockboostfieldmissing
