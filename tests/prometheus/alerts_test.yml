rule_files: [../../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'brokerstats_broker_up{broker="down"}', values: 1x20 0x10 }
      - { series: 'brokerstats_broker_up{broker="forgotten"}', values: 1x30 }
      - { series: 'brokerstats_broker_up{broker="well"}', values: 1x30 }
      - { series: 'brokerstats_last_poll_timestamp_seconds{broker="forgotten"}', values: 60x30 }
      - { series: 'brokerstats_last_poll_timestamp_seconds{broker="well"}', values: 0+60x30 }
      - { series: 'brokerstats_broker_up{broker="slow"}', values: 1x30 }
      - { series: 'brokerstats_last_poll_timestamp_seconds{broker="slow"}', values: 0x30 }
      - { series: 'brokerstats_poll_interval_seconds{broker="slow"}', values: 3600x30 }
      - { series: 'brokerstats_poll_interval_seconds{broker="forgotten"}', values: 15x30 }
      - { series: 'brokerstats_poll_interval_seconds{broker="well"}', values: 15x30 }
      - { series: 'brokerstats_blind_sources{kind="name_server"}', values: 0x20 1x10 }
      - { series: 'brokerstats_blind_sources{kind="broker"}', values: 0x30 }
      - { series: 'brokerstats_blind_sources{kind="sender"}', values: 1x30 }
      - { series: 'brokerstats_group_lag_messages{group="stuck"}', values: 50x30 }
      - { series: 'brokerstats_group_lag_messages{group="busy"}', values: 50x30 }
      - { series: 'brokerstats_group_lag_messages{group="idle"}', values: 0x30 }
      - { series: 'brokerstats_group_get_messages_total{group="stuck"}', values: 7x30 }
      - { series: 'brokerstats_group_get_messages_total{group="busy"}', values: 0+9x30 }
      - { series: 'brokerstats_store_healthy{instance="full"}', values: 1x20 0x10 }
      - { series: 'brokerstats_scrape_errors{instance="damaged"}', values: 0x20 1x10 }
      - { series: brokerstats_remote_write_backlog_seconds, values: 0+60x30 }
      - { series: 'brokerstats_remote_write_skipped_seconds_total{reason="rejected"}', values: 0x20 60x10 }
      - { series: 'brokerstats_remote_write_skipped_seconds_total{reason="expired"}', values: 0x30 }
    promql_expr_test:
      - { eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: [] }
    alert_rule_test:
      - { eval_time: 30m, alertname: BrokerDown, exp_alerts: [exp_labels: { broker: down }] }
      - { eval_time: 30m, alertname: BrokerNotPolled, exp_alerts: [exp_labels: { broker: forgotten }] }
      - { eval_time: 30m, alertname: NoBrokersFound, exp_alerts: [exp_labels: { kind: name_server }] }
      - { eval_time: 30m, alertname: SourceBlind, exp_alerts: [exp_labels: { kind: sender }] }
      - { eval_time: 30m, alertname: GroupStalled, exp_alerts: [exp_labels: { group: stuck }] }
      - eval_time: 30m
        alertname: StoreDegraded
        exp_alerts: [exp_labels: { instance: full }, exp_labels: { instance: damaged }]
      - { eval_time: 30m, alertname: RemoteWriteBehind, exp_alerts: [exp_labels: {}] }
      - { eval_time: 30m, alertname: RemoteWriteSkips, exp_alerts: [exp_labels: { reason: rejected }] }
