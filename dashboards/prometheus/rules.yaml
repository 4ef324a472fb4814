# For those who page from Prometheus. gputoll evaluates its alerts itself; these rules forward them and watch the watcher.
# Leave GputollAlert out if gputoll pushes to the same Alertmanager (alerts.alertmanagers), or each alert arrives twice.
# GputollAlert carries alerts.labels. GputollQuiet keeps the labels of the scrape: add here any others that your routes need.
groups:
  - name: gputoll
    rules:
      - alert: GputollAlert
        # gputoll has waited for alerts.for already. The range bridges a missed scrape, and a change of leader.
        expr: max without (state, instance, pod) (max_over_time(gputoll_alert{state="firing"}[2m])) > 0
        annotations:
          summary: "gputoll reports {{ $labels.name }}."
          description: "`gputoll alerts` prints the figures and what to change."
          runbook_url: "{{ $labels.runbook }}"

      - alert: GputollQuiet
        # absent() alone would let one installation that runs hide another that has stopped.
        expr: >-
          (group by (namespace, job) (last_over_time(gputoll_alerts_evaluated_timestamp_seconds[6h]))
          unless on (namespace, job) gputoll_alerts_evaluated_timestamp_seconds)
          or on () absent(gputoll_alerts_evaluated_timestamp_seconds)
        for: 5m
        labels: {severity: critical, cause: absent}
        annotations:
          summary: "Prometheus has no metrics from gputoll, so nothing is watching the metering."
          description: "Start gputoll, or mend the scrape and its token. See docs/runbooks/GputollQuiet.md."

      - alert: GputollQuiet
        expr: time() - gputoll_alerts_evaluated_timestamp_seconds > 600
        for: 5m
        labels: {severity: critical, cause: checks}
        annotations:
          summary: "gputoll on {{ $labels.instance }} has stopped evaluating its alerts."
          description: "Check the store and the clock. See docs/runbooks/GputollQuiet.md."

      - alert: GputollQuiet
        # A follower settles only when it is asked a question.
        expr: time() - max without (instance, pod) (gputoll_ledger_settled_timestamp_seconds) > 600
        for: 5m
        labels: {severity: critical, cause: ledger}
        annotations:
          summary: "The ledger is more than ten minutes behind."
          description: "Check the store and the clock. See docs/runbooks/GputollQuiet.md."

      - alert: GputollQuiet
        expr: rate(gputoll_alertmanager_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning, cause: push}
        annotations:
          summary: "gputoll cannot push its alerts to {{ $labels.alertmanager }}."
          description: "Check alerts.alertmanagers. See docs/runbooks/GputollQuiet.md."

      - alert: GputollQuiet
        expr: rate(gputoll_notification_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning, cause: notify}
        annotations:
          summary: "gputoll cannot send its alerts to {{ $labels.receiver }}."
          description: "Run `gputoll alerts test`. See docs/runbooks/GputollQuiet.md."

      - alert: GputollTraceLag
        # For trace collectors that Prometheus scrapes and alerts.collectors does not list. Otherwise QueueBacklog says it first.
        expr: >-
          (max by (namespace, domain) (max_over_time(otelcol_llm_kafka_lag[1m])) > 120
          or max by (namespace, instance) (otelcol_llm_kafka_group_member) == 0)
          unless on (namespace) gputoll_alert{queue="kafka"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Traces wait in Kafka, or a trace collector is not in its consumer group."
          description: "Metering goes on. See docs/runbooks/QueueBacklog.md."
