# Cases for `promtool test rules`. The instances `a` and `b` are two copies of cmak.
rule_files: [../../packaging/monitoring/prometheus-rules.yml]
evaluation_interval: 1m

tests:
  - name: a dead broker is one alert, and a restart is none
    interval: 1m
    input_series:
      - { series: 'cmak_build_info{instance="a"}', values: 1x30 }
      - { series: 'cmak_broker_up{instance="a",cluster="c",broker="1"}', values: 1 0 0 0 1x26 }
      - { series: 'cmak_broker_up{instance="a",cluster="c",broker="2"}', values: 0x30 }
      - { series: 'cmak_broker_up{instance="b",cluster="c",broker="2"}', values: 0x30 }
      # Only one instance cannot reach it.
      - { series: 'cmak_broker_up{instance="a",cluster="c",broker="3"}', values: 0x30 }
      - { series: 'cmak_broker_up{instance="b",cluster="c",broker="3"}', values: 1x30 }
      - { series: 'cmak_topic_under_replicated_partitions{instance="a",cluster="c",topic="t"}', values: 4x30 }
      - { series: 'cmak_topic_under_replicated_partitions{instance="a",cluster="c",topic="u"}', values: 4x30 }
      - { series: 'cmak_topic_offline_partitions{instance="a",cluster="c",topic="t"}', values: 0x30 }
      - { series: 'cmak_topic_under_min_isr_partitions{instance="a",cluster="c",topic="t"}', values: 0x30 }
      - { series: 'cmak_plan_blocked_steps{instance="a",cluster="c",plan="7"}', values: 2x30 }
    alert_rule_test:
      - { alertname: KafkaBrokerDown, eval_time: 4m }
      - alertname: KafkaBrokerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: c, broker: "2" }
            exp_annotations:
              summary: Broker 2 of c is down or does not answer.
              runbook: /help/runbooks/dead-broker
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 30m, exp_samples: [{ value: 1 }] }

  - name: an unreachable cluster is one alert
    interval: 1m
    input_series:
      - { series: 'cmak_build_info{instance="a"}', values: 1x30 }
      - { series: 'cmak_cluster_up{instance="a",cluster="c"}', values: 0x30 }
      - { series: 'cmak_cluster_up{instance="b",cluster="c"}', values: 0x30 }
      - { series: 'cmak_cluster_up{instance="a",cluster="reached-by-one"}', values: 0x30 }
      - { series: 'cmak_cluster_up{instance="b",cluster="reached-by-one"}', values: 1x30 }
      - { series: 'cmak_poll_up{instance="a",cluster="c",source="metadata"}', values: 0x30 }
      - { series: 'cmak_plan_errors{instance="a",cluster="c",plan="7"}', values: 1x30 }
    alert_rule_test:
      - { alertname: KafkaClusterUnreachable, eval_time: 1m }
      - alertname: KafkaClusterUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: c }
            exp_annotations: { summary: No broker of c answers cmak., runbook: /help/runbooks/dead-broker }
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 30m, exp_samples: [{ value: 1 }] }

  - name: unavailable partitions are counted once, in one alert for the cluster
    interval: 1m
    input_series:
      - { series: 'cmak_topic_offline_partitions{instance="a",cluster="c",topic="both"}', values: 1x5 0x5 }
      - { series: 'cmak_topic_offline_partitions{instance="b",cluster="c",topic="both"}', values: 1x5 0x5 }
      - { series: 'cmak_topic_under_min_isr_partitions{instance="a",cluster="c",topic="both"}', values: 2x5 0x5 }
      - { series: 'cmak_topic_under_min_isr_partitions{instance="b",cluster="c",topic="both"}', values: 2x5 0x5 }
      - { series: 'cmak_topic_offline_partitions{instance="a",cluster="c",topic="offline"}', values: 10x5 0x5 }
      - { series: 'cmak_topic_under_min_isr_partitions{instance="a",cluster="c",topic="short"}', values: 100x5 0x5 }
    alert_rule_test:
      - { alertname: KafkaPartitionsUnavailable, eval_time: 1m }
      - alertname: KafkaPartitionsUnavailable
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: c }
            exp_annotations:
              summary: "Partitions of c are offline or below min ISR: 113."
              runbook: /help/runbooks/dead-broker
      - { alertname: KafkaPartitionsUnavailable, eval_time: 6m }

  - name: under-replication is an alert only where no log dir explains it
    interval: 1m
    input_series:
      - { series: 'cmak_topic_under_replicated_partitions{instance="a",cluster="c",topic="t"}', values: 4x20 }
      - { series: 'cmak_topic_under_replicated_partitions{instance="b",cluster="c",topic="t"}', values: 4x20 }
      - { series: 'cmak_topic_under_replicated_partitions{instance="a",cluster="c",topic="u"}', values: 1x20 }
      - { series: 'cmak_topic_under_replicated_partitions{instance="a",cluster="d",topic="t"}', values: 4x20 }
      - { series: 'cmak_topic_under_replicated_partitions{instance="a",cluster="sound",topic="t"}', values: 0x20 }
      - { series: 'cmak_broker_up{instance="a",cluster="c",broker="1"}', values: 1x20 }
      - { series: 'cmak_log_dir_up{instance="a",cluster="c",broker="1",path="/data"}', values: 1x20 }
      - { series: 'cmak_log_dir_up{instance="a",cluster="d",broker="1",path="/data"}', values: 0x20 }
      - { series: 'cmak_log_dir_up{instance="b",cluster="d",broker="1",path="/data"}', values: 0x20 }
    alert_rule_test:
      - { alertname: KafkaUnderReplicated, eval_time: 14m }
      - alertname: KafkaUnderReplicated
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: c }
            exp_annotations:
              summary: "Every broker of c is up, but partitions are under-replicated: 5."
              runbook: /help/brokers
      - { alertname: KafkaLogDirOffline, eval_time: 0m }
      - alertname: KafkaLogDirOffline
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: d, broker: "1", path: /data }
            exp_annotations: { summary: /data on broker 1 of d is offline., runbook: /help/runbooks/full-disk }

  - name: a broker's fullest disk counts
    interval: 1m
    input_series:
      - { series: 'cmak_log_dir_total_bytes{instance="a",cluster="c",broker="1",path="/x"}', values: 100x10 }
      - { series: 'cmak_log_dir_usable_bytes{instance="a",cluster="c",broker="1",path="/x"}', values: 5x10 }
      - { series: 'cmak_log_dir_total_bytes{instance="a",cluster="c",broker="1",path="/y"}', values: 100x10 }
      - { series: 'cmak_log_dir_usable_bytes{instance="a",cluster="c",broker="1",path="/y"}', values: 8x10 }
      - { series: 'cmak_log_dir_total_bytes{instance="a",cluster="c",broker="2",path="/x"}', values: 100x10 }
      - { series: 'cmak_log_dir_usable_bytes{instance="a",cluster="c",broker="2",path="/x"}', values: 11x10 }
    alert_rule_test:
      - { alertname: KafkaDiskFilling, eval_time: 4m }
      - alertname: KafkaDiskFilling
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: c, broker: "1" }
            exp_annotations: { summary: A disk of broker 1 of c is 95% full., runbook: /help/runbooks/full-disk }

  - name: a standing risk is no alert
    interval: 1m
    input_series:
      - { series: 'cmak_findings{instance="a",cluster="c",kind="connector-failed",level="critical"}', values: 2x10 }
      - { series: 'cmak_findings{instance="b",cluster="c",kind="connector-failed",level="critical"}', values: 2x10 }
      - { series: 'cmak_findings{instance="a",cluster="c",kind="no-controller",level="critical"}', values: 0x10 }
      - { series: 'cmak_findings{instance="a",cluster="c",kind="single-replica",level="warning"}', values: 9x10 }
    alert_rule_test:
      - { alertname: KafkaFinding, eval_time: 4m }
      - alertname: KafkaFinding
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: c, kind: connector-failed }
            exp_annotations: { summary: cmak finds connector-failed on c., runbook: /help/findings }

  - name: a stuck group is an alert, unless it is retired or its cluster has unavailable partitions
    interval: 1m
    input_series:
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="c",consumergroup="slow",verdict="stalled"}', values: 1x20 }
      - { series: 'cmak_consumergroup_verdict{instance="b",cluster="c",consumergroup="slow",verdict="falling-behind"}', values: 1x20 }
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="c",consumergroup="crashed",verdict="ok"}', values: 1 stale }
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="c",consumergroup="crashed",verdict="stopped"}', values: _ 1x20 }
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="c",consumergroup="retired",verdict="stopped"}', values: 1x20 }
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="c",consumergroup="sound",verdict="ok"}', values: 1x20 }
      - { series: 'cmak_topic_offline_partitions{instance="a",cluster="c",topic="t"}', values: 0x20 }
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="d",consumergroup="slow",verdict="stalled"}', values: 1x20 }
      - { series: 'cmak_topic_offline_partitions{instance="a",cluster="d",topic="t"}', values: 1x20 }
      - { series: 'cmak_consumergroup_verdict{instance="a",cluster="e",consumergroup="slow",verdict="stalled"}', values: 1x20 }
      - { series: 'cmak_topic_under_min_isr_partitions{instance="a",cluster="e",topic="t"}', values: 1x20 }
      - { series: 'cmak_consumergroup_retention_risk{instance="a",cluster="c",consumergroup="slow",topic="t"}', values: 1x20 }
      - { series: 'cmak_consumergroup_retention_risk{instance="a",cluster="c",consumergroup="slow",topic="u"}', values: 1x20 }
      - { series: 'cmak_consumergroup_retention_risk{instance="a",cluster="c",consumergroup="retired",topic="t"}', values: 1x20 }
    alert_rule_test:
      - { alertname: KafkaConsumerGroupStuck, eval_time: 9m }
      - alertname: KafkaConsumerGroupStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: c, consumergroup: slow }
            exp_annotations:
              summary: Group slow on c has stopped or does not keep up.
              runbook: /help/runbooks/stuck-consumer
          - exp_labels: { severity: warning, cluster: c, consumergroup: crashed }
            exp_annotations:
              summary: Group crashed on c has stopped or does not keep up.
              runbook: /help/runbooks/stuck-consumer
      - { alertname: KafkaConsumerGroupLosingRecords, eval_time: 9m }
      - alertname: KafkaConsumerGroupLosingRecords
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: c, consumergroup: slow }
            exp_annotations:
              summary: Retention has deleted records that group slow on c has not read, or soon will.
              runbook: /help/runbooks/stuck-consumer

  - name: a plan is stuck, unless it is paused or goes on
    interval: 1m
    input_series:
      - { series: 'cmak_plan_errors{instance="a",cluster="c",plan="7"}', values: 0x20 }
      - { series: 'cmak_plan_stalled_steps{instance="a",cluster="c",plan="7"}', values: 3x20 }
      - { series: 'cmak_plan_stalled_steps{instance="b",cluster="c",plan="7"}', values: 3x20 }
      - { series: 'cmak_plan_blocked_steps{instance="a",cluster="paused",plan="1"}', values: 1x20 }
      - { series: 'cmak_plan_state{instance="a",cluster="paused",plan="1",state="paused"}', values: 1x20 }
      - { series: 'cmak_plan_blocked_steps{instance="a",cluster="sound",plan="1"}', values: 0x20 }
    alert_rule_test:
      - { alertname: CmakPlanStuck, eval_time: 14m }
      - alertname: CmakPlanStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: c, plan: "7" }
            exp_annotations: { summary: Plan 7 on c has steps that do not go on., runbook: /help/reassignment }

  - name: cmak fails to poll, and then goes away
    interval: 1m
    input_series:
      - { series: 'cmak_build_info{instance="a"}', values: 1x4 stale }
      - { series: 'cmak_build_info{instance="b"}', values: 1x19 stale }
      - { series: 'cmak_cluster_up{instance="b",cluster="c"}', values: 1x19 }
      - { series: 'cmak_poll_up{instance="b",cluster="c",source="jmx"}', values: 0x19 }
      - { series: 'cmak_poll_up{instance="b",cluster="c",source="log-dirs"}', values: 0x19 }
      - { series: 'cmak_poll_up{instance="b",cluster="sound",source="jmx"}', values: 1x19 }
    alert_rule_test:
      - { alertname: CmakPollsFailing, eval_time: 14m }
      - alertname: CmakPollsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: c }
            exp_annotations:
              summary: The brokers of c answer, but some of cmak's polls fail.
              runbook: /help/metrics
      - { alertname: CmakAbsent, eval_time: 24m }
      - alertname: CmakAbsent
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Prometheus scrapes no instance of cmak, so no alert about Kafka can fire.
              runbook: /help/metrics
