//! No source counts what another has counted, and an import keeps every key.

use serde_json::json;

use super::*;
use crate::program::Server;

impl Site {
    /// Posts a put for each topic and count, dated within the minute that ends at 10:01.
    fn post(&self, puts: &[(&str, u64)]) -> Value {
        let server = Server::start(&self.db, &["--zone", "Asia/Shanghai"]);
        let event = |(topic, messages): &(&str, u64)| json!({"op": "put", "topic": topic, "messages": messages, "ts": format!("{DAY} 10:00:30")});
        let (status, answer) = server.post(&Value::from_iter(puts.iter().map(event)).to_string());
        assert_eq!(status, 200, "{answer}");
        serde_json::from_str(&answer).unwrap()
    }

    /// The day's puts by the daily total, by the broker's total and by the topics.
    fn puts(&self) -> [Value; 3] {
        [
            "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC",
            "BROKER_PUT_NUMS",
            "TOPIC_PUT_NUMS",
        ]
        .map(|stat| self.history(stat, between(DAY, DAY))["total"]["sum"].take())
    }
}

/// 500 puts to `orders` and 70 to `audit`, as a broker from before 5.1 and one since logs them.
fn logs() -> [String; 2] {
    let total = |stat| line("10:01:00", stat, "DefaultCluster", 570);
    let old =
        total("BROKER_PUT_NUMS") + &put("10:01:00", "orders", 500) + &put("10:01:00", "audit", 70);
    [
        old.clone(),
        old + &total("BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC"),
    ]
}

#[test]
fn a_log_leaves_out_the_series_that_events_counted_and_keeps_the_rest_of_the_minute() {
    for log in logs() {
        let site = Site::new();
        site.post(&[("orders", 500), ("elsewhere", 1)]);
        let summary = site.import(&[&log], &[]);
        assert!(
            summary.contains("1 line skipped: of series that events"),
            "{summary}"
        );
        assert_eq!(site.puts(), [571, 571, 571]);
        site.import(&[&log], &[]);
        assert_eq!(site.puts(), [571, 571, 571]);
    }
}

#[test]
fn events_leave_out_the_series_that_a_log_counted_and_say_so() {
    for log in logs() {
        let site = Site::with(&log);
        let answer = site.post(&[("orders", 400), ("orders", 100), ("elsewhere", 1)]);
        assert_eq!(answer, json!({"accepted": 3, "already_counted": 2}));
        assert_eq!(site.post(&[("elsewhere", 1)]), json!({"accepted": 1}));
        assert_eq!(site.puts(), [572, 572, 572]);
    }
}

#[test]
fn a_log_fills_the_time_after_a_sender_died() {
    let site = Site::new();
    // 2026-12-25T10:00:00+08:00
    let clock = brokerstats::ManualClock::new(
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_798_164_000),
    );
    let store = brokerstats::Store::builder(&site.db)
        .zone("Asia/Shanghai")
        .clock(&clock)
        .open()
        .unwrap();
    let service = brokerstats::http::service(&store)
        .events("DefaultCluster", "broker-a")
        .unwrap();
    let request =
        axum::http::Request::post("/api/v1/events").header("content-type", "application/json");
    let request = request
        .body(r#"{"op":"put","topic":"orders","messages":5}"#.to_owned())
        .unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    assert_eq!(
        runtime
            .block_on(tower::ServiceExt::oneshot(service, request))
            .unwrap()
            .status(),
        200
    );
    clock.advance(std::time::Duration::from_secs(3_600));
    drop(store);
    site.import(
        &[put("10:01:00", "orders", 5) + &put("10:30:00", "orders", 20)],
        &[],
    );
    assert_eq!(site.day()["put"], 25);
}

#[test]
fn the_same_log_under_another_zone_broker_or_id_is_refused_with_the_first_import_named() {
    let site = Site::with(LOG_5);
    let (head, tail) = split(LOG_5, "14:16:00", "[TOPIC_PUT_NUMS]");
    for flags in [
        ["--log-zone", "UTC"],
        ["--broker", "broker-b"],
        ["--broker-id", "1"],
        ["--cluster", "west"],
    ] {
        for log in [LOG_5.as_bytes(), head.as_bytes(), &gzip(tail)] {
            site.refuses(&[log], &flags, 1, "import 1 of");
        }
    }
    assert!(
        site.import(&[LOG_5], &["--log-zone", "Asia/Shanghai"])
            .contains(" 0 lines used")
    );
    site.import(&[LOG_4], &["--broker", "broker-b"]);
    assert_eq!(site.totals(), (2 * 1_981, 2 * 3_601));
}

#[test]
fn idle_brokers_may_log_the_same() {
    let log = put("10:01:00", "orders", 0);
    Site::with(&log).import(&[&log], &["--broker", "broker-b"]);
}

#[test]
fn an_import_keeps_more_per_queue_keys_than_the_live_limit_allows() {
    let queues = (0..130_000).map(|n| {
        line(
            "10:01:00",
            "QUEUE_PUT_NUMS",
            &format!("t{}@{}", n / 16, n % 16),
            1,
        )
    });
    let site = Site::with(String::from_iter(queues));
    assert_eq!(
        site.reader().stats(&brokerstats::Query::new()).unwrap()[0].keys,
        130_000
    );
}
