# Prometheus alerting rules for cmak's /metrics. Add this file to `rule_files`.
#
# Each alert is about a cause, so a dead broker is one alert and not one for each of its topics.
# Every rule drops the `instance` label first, so two instances of cmak raise the same alerts as one.
# No rule needs the series of partitions, so a scrape with `partitions=false` will do.
# `runbook` is a path under cmak's own address.
groups:
  - name: cmak-brokers
    rules:
      - alert: KafkaClusterUnreachable
        expr: max by (cluster) (cmak_cluster_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No broker of {{ $labels.cluster }} answers cmak."
          runbook: /help/runbooks/dead-broker

      # Five minutes let a planned restart pass.
      - alert: KafkaBrokerDown
        expr: max by (cluster, broker) (cmak_broker_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Broker {{ $labels.broker }} of {{ $labels.cluster }} is down or does not answer."
          runbook: /help/runbooks/dead-broker

      # This pages, beside the warning for a dead broker, only if clients are refused.
      - alert: KafkaPartitionsUnavailable
        expr: |
          sum by (cluster) (
            max by (cluster, topic) (cmak_topic_offline_partitions > 0)
            + max by (cluster, topic) (cmak_topic_under_min_isr_partitions)
            or max by (cluster, topic) (cmak_topic_offline_partitions > 0)
            or max by (cluster, topic) (cmak_topic_under_min_isr_partitions > 0)
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Partitions of {{ $labels.cluster }} are offline or below min ISR: {{ $value }}."
          runbook: /help/runbooks/dead-broker

      - alert: KafkaUnderReplicated
        expr: |
          sum by (cluster) (max by (cluster, topic) (cmak_topic_under_replicated_partitions > 0))
          unless on (cluster) max by (cluster, broker) (cmak_broker_up) == 0
          unless on (cluster) cmak_log_dir_up == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Every broker of {{ $labels.cluster }} is up, but partitions are under-replicated: {{ $value }}."
          runbook: /help/brokers

      - alert: KafkaLogDirOffline
        expr: min by (cluster, broker, path) (cmak_log_dir_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.path }} on broker {{ $labels.broker }} of {{ $labels.cluster }} is offline."
          runbook: /help/runbooks/full-disk

      # Brokers tell the size of their disks from Kafka 3.3.
      - alert: KafkaDiskFilling
        expr: max by (cluster, broker) (1 - cmak_log_dir_usable_bytes / cmak_log_dir_total_bytes) >= 0.9
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: >-
            A disk of broker {{ $labels.broker }} of {{ $labels.cluster }} is {{ $value | humanizePercentage }} full.
          runbook: /help/runbooks/full-disk

      # The serious findings that no other rule covers.
      - alert: KafkaFinding
        expr: |
          max by (cluster, kind) (
            cmak_findings{kind=~"no-controller|transaction-hanging|connector-failed|mirror-stalled"}
          ) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "cmak finds {{ $labels.kind }} on {{ $labels.cluster }}."
          runbook: /help/findings

  - name: cmak-consumers
    rules:
      # A group that stopped more than six hours ago counts as retired. Unavailable partitions have their own alert.
      - alert: KafkaConsumerGroupStuck
        expr: |
          max by (cluster, consumergroup) (
            cmak_consumergroup_verdict{verdict=~"stalled|falling-behind"}
            or cmak_consumergroup_verdict{verdict="stopped"}
            and on (cluster, consumergroup) max_over_time(cmak_consumergroup_verdict{verdict!="stopped"}[6h])
          )
          unless on (cluster) cmak_topic_offline_partitions > 0
          unless on (cluster) cmak_topic_under_min_isr_partitions > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.consumergroup }} on {{ $labels.cluster }} has stopped or does not keep up."
          runbook: /help/runbooks/stuck-consumer

      - alert: KafkaConsumerGroupLosingRecords
        expr: |
          max by (cluster, consumergroup) (cmak_consumergroup_retention_risk)
          unless on (cluster, consumergroup) cmak_consumergroup_verdict{verdict="stopped"}
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: >-
            Retention has deleted records that group {{ $labels.consumergroup }} on {{ $labels.cluster }} has not read,
            or soon will.
          runbook: /help/runbooks/stuck-consumer

  - name: cmak-itself
    rules:
      - alert: CmakPlanStuck
        expr: |
          max by (cluster, plan) (cmak_plan_errors > 0 or cmak_plan_blocked_steps > 0 or cmak_plan_stalled_steps > 0)
          unless on (cluster, plan) cmak_plan_state{state="paused"}
          unless on (cluster) max by (cluster, broker) (cmak_broker_up) == 0
          unless on (cluster) max by (cluster) (cmak_cluster_up) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Plan {{ $labels.plan }} on {{ $labels.cluster }} has steps that do not go on."
          runbook: /help/reassignment

      # What cmak cannot read has no series, so the rules that need it are silent.
      - alert: CmakPollsFailing
        expr: |
          count by (cluster) (max by (cluster, source) (cmak_poll_up) == 0)
          unless on (cluster) max by (cluster) (cmak_cluster_up) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The brokers of {{ $labels.cluster }} answer, but some of cmak's polls fail."
          runbook: /help/metrics

      - alert: CmakAbsent
        expr: absent(cmak_build_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Prometheus scrapes no instance of cmak, so no alert about Kafka can fire.
          runbook: /help/metrics
