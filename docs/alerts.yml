groups:
  - name: brokerstats
    rules:
      - alert: BrokerDown
        expr: brokerstats_broker_up == 0
        for: 3m
      - alert: BrokerNotPolled
        expr: time() - brokerstats_last_poll_timestamp_seconds > 600 + brokerstats_poll_interval_seconds and brokerstats_broker_up == 1
      - alert: NoBrokersFound
        expr: brokerstats_blind_sources{kind="name_server"} > 0
        for: 3m
      - alert: SourceBlind
        expr: brokerstats_blind_sources{kind!="name_server"} > 0
        for: 10m
      - alert: GroupStalled
        expr: brokerstats_group_lag_messages > 0 unless rate(brokerstats_group_get_messages_total[10m]) > 0
        for: 10m
      - alert: StoreDegraded
        expr: brokerstats_store_healthy == 0 or brokerstats_scrape_errors > 0
        for: 3m
      - alert: RemoteWriteBehind
        expr: brokerstats_remote_write_backlog_seconds > 900
        for: 3m
      - alert: RemoteWriteSkips
        expr: increase(brokerstats_remote_write_skipped_seconds_total[1h]) > 0
