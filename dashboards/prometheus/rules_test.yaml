rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: an idle night with a pending alert pages nobody
    interval: 1m
    input_series:
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{instance="a"}', values: 0+60x480}
      - {series: 'gputoll_ledger_settled_timestamp_seconds{instance="a"}', values: 0+60x480}
      - {series: 'gputoll_alertmanager_failures_total{instance="a",alertmanager="http://am"}', values: 3x480}
      - {series: 'gputoll_alert{name="ZeroSpend",state="pending"}', values: 1x480}
    alert_rule_test:
      - {eval_time: 8h, alertname: GputollAlert, exp_alerts: []}
      - {eval_time: 8h, alertname: GputollQuiet, exp_alerts: []}

  - name: a firing alert is forwarded, survives a missed scrape and resolves
    interval: 1m
    input_series:
      - series: 'gputoll_alert{name="ZeroSpend",state="firing",severity="warning",cause="no_price",runbook="http://g/runbooks/ZeroSpend"}'
        values: 1 1 stale 1 stale
    alert_rule_test:
      - eval_time: 2m
        alertname: GputollAlert
        exp_alerts:
          - exp_labels: {name: ZeroSpend, severity: warning, cause: no_price, runbook: "http://g/runbooks/ZeroSpend"}
            exp_annotations:
              summary: "gputoll reports ZeroSpend."
              description: "`gputoll alerts` prints the figures and what to change."
              runbook_url: "http://g/runbooks/ZeroSpend"
      - {eval_time: 6m, alertname: GputollAlert, exp_alerts: []}

  - name: a change of leader leaves one alert firing, and an idle follower pages nobody
    interval: 1m
    input_series:
      - {series: 'gputoll_alert{name="ZeroSpend",state="firing",instance="a",pod="a"}', values: 1x20 stale}
      - {series: 'gputoll_alert{name="ZeroSpend",state="firing",instance="b",pod="b"}', values: _x21 1x20}
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{instance="a",pod="a"}', values: 0+60x20 stale}
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{instance="b",pod="b"}', values: _x21 1260+60x20}
      - {series: 'gputoll_ledger_settled_timestamp_seconds{instance="a",pod="a"}', values: 0+60x20 stale}
      - {series: 'gputoll_ledger_settled_timestamp_seconds{instance="b",pod="b"}', values: 0x20 1260+60x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: GputollQuiet, exp_alerts: []}
      - eval_time: 21m
        alertname: GputollAlert
        exp_alerts:
          - exp_labels: {name: ZeroSpend}
            exp_annotations:
              summary: "gputoll reports ZeroSpend."
              description: "`gputoll alerts` prints the figures and what to change."
              runbook_url: ""
      - {eval_time: 40m, alertname: GputollQuiet, exp_alerts: []}

  - name: gputoll disappears and comes back
    interval: 1m
    input_series:
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{instance="a"}', values: 0 60 stale _x9 720+60x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: GputollQuiet, exp_alerts: []}
      - eval_time: 10m
        alertname: GputollQuiet
        exp_alerts:
          - exp_labels: {severity: critical, cause: absent}
            exp_annotations:
              summary: "Prometheus has no metrics from gputoll, so nothing is watching the metering."
              description: "Start gputoll, or mend the scrape and its token. See docs/runbooks/GputollQuiet.md."
      - {eval_time: 14m, alertname: GputollQuiet, exp_alerts: []}

  - name: gputoll answers scrapes and does no work
    interval: 1m
    input_series:
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{instance="a"}', values: 0x30}
      - {series: 'gputoll_ledger_settled_timestamp_seconds{instance="a"}', values: 0x30}
      - {series: 'gputoll_alertmanager_failures_total{instance="a",alertmanager="http://am"}', values: 0+12x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: GputollQuiet, exp_alerts: []}
      - eval_time: 20m
        alertname: GputollQuiet
        exp_alerts:
          - exp_labels: {severity: critical, cause: checks, instance: a}
            exp_annotations:
              summary: "gputoll on a has stopped evaluating its alerts."
              description: "Check the store and the clock. See docs/runbooks/GputollQuiet.md."
          - exp_labels: {severity: critical, cause: ledger}
            exp_annotations:
              summary: "The ledger is more than ten minutes behind."
              description: "Check the store and the clock. See docs/runbooks/GputollQuiet.md."
          - exp_labels: {severity: warning, cause: push, instance: a, alertmanager: "http://am"}
            exp_annotations:
              summary: "gputoll cannot push its alerts to http://am."
              description: "Check alerts.alertmanagers. See docs/runbooks/GputollQuiet.md."

  - name: an installation that runs does not hide one that has stopped, and alerts keep their namespace
    interval: 1m
    input_series:
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{namespace="prod",job="gputoll",instance="a"}', values: 0 60 stale}
      - {series: 'gputoll_alerts_evaluated_timestamp_seconds{namespace="test",job="gputoll",instance="b"}', values: 0+60x30}
      - {series: 'gputoll_notification_failures_total{namespace="test",receiver="slack[0]"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: GputollQuiet
        exp_alerts:
          - exp_labels: {severity: critical, cause: absent, namespace: prod, job: gputoll}
            exp_annotations:
              summary: "Prometheus has no metrics from gputoll, so nothing is watching the metering."
              description: "Start gputoll, or mend the scrape and its token. See docs/runbooks/GputollQuiet.md."
          - exp_labels: {severity: warning, cause: notify, namespace: test, receiver: "slack[0]"}
            exp_annotations:
              summary: "gputoll cannot send its alerts to slack[0]."
              description: "Run `gputoll alerts test`. See docs/runbooks/GputollQuiet.md."

  - name: a domain that lags alerts unless gputoll does so itself, and a takeover does not
    interval: 1m
    input_series:
      - {series: 'otelcol_llm_kafka_lag{namespace="prod",domain="eu",instance="a"}', values: 0+60x20}
      - {series: 'otelcol_llm_kafka_lag{namespace="prod",domain="us",instance="a"}', values: 3x9 25 3x9}
      - {series: 'otelcol_llm_kafka_group_member{namespace="prod",instance="a"}', values: 1x20}
      - {series: 'otelcol_llm_kafka_group_member{namespace="prod",instance="b"}', values: 0x20}
      - {series: 'otelcol_llm_kafka_lag{namespace="test",domain="eu",instance="c"}', values: 0+60x20}
      - {series: 'gputoll_alert{namespace="test",name="QueueBacklog",queue="kafka",state="firing"}', values: 1x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: GputollTraceLag
        exp_alerts:
          - exp_labels: {severity: warning, namespace: prod, domain: eu}
            exp_annotations: &lag
              summary: "Traces wait in Kafka, or a trace collector is not in its consumer group."
              description: "Metering goes on. See docs/runbooks/QueueBacklog.md."
          - exp_labels: {severity: warning, namespace: prod, instance: b}
            exp_annotations: *lag
