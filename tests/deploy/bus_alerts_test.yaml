# Cases for `promtool test rules`.
rule_files: [../../deploy/charts/maas-bus/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: lag fires once for all replicas, and not for a short delay
    interval: 1m
    input_series:
      - series: maas_bus_subscription_oldest_seconds{job="bus", instance="a", channel="orders", subscription="billing"}
        values: 0+60x20 0x10
      - series: maas_bus_subscription_oldest_seconds{job="bus", instance="b", channel="orders", subscription="billing"}
        values: 0+60x20 0x10
      - series: maas_bus_subscription_oldest_seconds{job="bus", instance="a", channel="orders", subscription="mail"}
        values: 0+60x13 0x17
    alert_rule_test:
      - {alertname: MaasBusLagging, eval_time: 15m}
      - alertname: MaasBusLagging
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: bus, channel: orders, subscription: billing}
            exp_annotations:
              summary: billing is 16m 0s behind on orders
              description: Its readers have stopped or are too slow. maas_bus_subscription_lag counts what waits.
      - {alertname: MaasBusLagging, eval_time: 21m}

  - name: dead letters fire until they are gone
    interval: 1m
    input_series:
      - series: maas_bus_subscription_dead{job="bus", instance="a", channel="orders", subscription="billing"}
        values: 0x4 3x9 0x5
      - series: maas_bus_subscription_dead{job="bus", instance="b", channel="orders", subscription="billing"}
        values: 0x4 3x9 0x5
    alert_rule_test:
      - {alertname: MaasBusDeadLetters, eval_time: 9m}
      - alertname: MaasBusDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: bus, channel: orders, subscription: billing}
            exp_annotations:
              summary: billing has 3 dead letters on orders
              description: They are not delivered again until they are redriven. Its messages/dead lists them.
      - {alertname: MaasBusDeadLetters, eval_time: 15m}

  - name: a lost database fires, and one failed check does not
    interval: 1m
    input_series:
      - series: maas_bus_database_up{job="bus", instance="a"}
        values: 1 0 1 0 0 1
    alert_rule_test:
      - {alertname: MaasBusDatabaseDown, eval_time: 1m}
      - alertname: MaasBusDatabaseDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: bus, instance: a}
            exp_annotations:
              summary: The bus at a cannot reach PostgreSQL
              description: It can neither take nor deliver messages.
      - {alertname: MaasBusDatabaseDown, eval_time: 5m}
