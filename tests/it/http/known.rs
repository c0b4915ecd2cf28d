//! Zero, estimated and unknown differ, whoever the source is.

use serde_json::json;

use super::*;

const ALIVE: &str = r#"{"op":"alive"}"#;
const PUTS: &str = "stat=TOPIC_PUT_NUMS";
const MINUTE: u64 = 60;
const HOUR: u64 = 3_600;
const DAY: u64 = 86_400;

impl Api {
    fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
        self.store.flush(Duration::from_secs(60)).unwrap();
    }

    /// One field of each point of a history from noon on.
    async fn by_minute(&self, stat: &str, field: &str) -> Value {
        let history = self
            .get(&format!("history?{stat}&from={NOON}&step=minute"))
            .await
            .json();
        let points = history["points"].as_array().unwrap().iter();
        points.map(|point| point[field].clone()).collect()
    }

    async fn health(&self, headers: &[(&'static str, &str)]) -> Value {
        send(&self.service, get("/health", headers)).await.json()
    }

    fn restart(self, builder: Builder, downtime: u64) -> Self {
        self.store.close(Duration::from_secs(60)).unwrap();
        self.clock.advance(Duration::from_secs(downtime));
        let store = builder.clock(&self.clock).open().unwrap();
        let service = service(&store).events("main", "broker-a").unwrap();
        Self {
            store,
            service,
            ..self
        }
    }
}

#[tokio::test]
async fn a_sender_that_dies_is_unknown_from_two_minutes_after_its_last_word() {
    let api = Api::new();
    api.post(PUT).await.json();
    api.pass(30);
    api.post(PUT).await.json();
    api.pass(4 * MINUTE);
    assert_eq!(
        api.by_minute(PUTS, "observed_seconds").await,
        json!([60, 60, 30, 0, 0])
    );
    assert_eq!(
        api.by_minute(PUTS, "caveat").await,
        json!([null, null, "partial", "unknown", "unknown"])
    );

    let health = api.health(&[]).await;
    assert_eq!(
        (&health["status"], &health["blind_sources"]),
        (&json!("ok"), &json!(1))
    );
    let blind = &health["blind"][0];
    assert_eq!(
        (&blind["kind"], &blind["name"]),
        (&json!("sender"), &json!("main/broker-a"))
    );
    assert_eq!(blind["since"], "2026-03-08T12:00:30+08:00");
    api.post(ALIVE).await.json();
    assert_eq!(api.health(&[]).await["blind"], json!([]));
}

#[tokio::test]
async fn a_quiet_sender_is_observed_across_a_restart_while_it_says_that_it_is_alive() {
    let folder = tempfile::tempdir().unwrap();
    let builder = || Store::builder(folder.path().join("stats.redb"));
    let mut api = Api::open(builder());
    api.post(PUT).await.json();
    for _ in 0..3 {
        api = api.restart(builder(), 20);
        api.pass(70);
        assert_eq!(api.post(ALIVE).await.json(), json!({"accepted": 1}));
    }
    assert_eq!(
        api.by_minute(PUTS, "observed_seconds").await,
        json!([60, 60, 60, 60, 30])
    );
    assert_eq!(api.by_minute(PUTS, "sum").await, json!([1, 0, 0, 0, 0]));
}

#[tokio::test]
async fn a_sender_vouches_only_for_the_stats_that_it_has_sent() {
    let api = Api::new();
    api.post(r#"{"op":"add","stat":"DEPLOYS","key":"shop","sum":1}"#)
        .await
        .json();
    api.pass(MINUTE);
    api.post(PUT).await.json();
    api.pass(30);
    assert_eq!(
        api.by_minute("stat=DEPLOYS", "observed_seconds").await,
        json!([60, 30])
    );
    assert_eq!(api.by_minute(PUTS, "sum").await, json!([null, 1]));
    assert_eq!(
        api.by_minute("stat=GROUP_GET_NUMS", "sum").await,
        json!([null, null])
    );
    let today = &api.get("daily?from=today").await.json()["days"][0];
    assert_eq!((&today["put"], &today["get"]), (&json!(1), &Value::Null));
}

#[tokio::test]
async fn a_comparison_with_expired_minutes_takes_whole_hours_on_both_sides() {
    let api = Api::open(Store::builder_in_memory().keep_minutes(Duration::from_secs(2 * HOUR)));
    let broker = api.store.broker("broker-a").unwrap();
    // Ten a minute from noon until 14:20, on two days.
    for day in 0..2 {
        for _ in 0..if day == 0 { 180 } else { 140 } {
            broker.put("orders", 10, 0);
            api.clock.advance(Duration::from_secs(MINUTE));
        }
        api.pass(if day == 0 { DAY - 3 * HOUR } else { 0 });
    }
    let first_hour = format!(
        "history?{PUTS}&step=minute&from={NOON}&to={}",
        NOON + 3 * HOUR
    );
    while api.get(&first_hour).await.json()["points"] != json!([]) {
        tokio::task::yield_now().await;
    }
    let top = api.get(&format!("top?{PUTS}&compare=1d")).await.json();
    assert_eq!(
        (&top["keys"][0]["sum"], &top["keys"][0]["before"]),
        (&json!(1_200), &json!(1_200))
    );
    assert_eq!(top["to"], "2026-03-09T14:00:00+08:00");

    let top = api.get(&format!("top?{PUTS}&compare=28d")).await.json();
    assert_eq!(
        top["keys"][0],
        json!({"key": "orders", "sum": 1_400, "times": 140, "before": null})
    );
    assert_eq!(top["compared"]["caveat"], "unknown");
}

#[tokio::test]
async fn each_row_of_a_report_has_its_clusters_coverage_and_an_unknown_stat_says_so() {
    let api = Api::new();
    api.post(PUT).await.json();
    api.store.broker("host").unwrap().put("orders", 5, 0);
    api.pass(2 * DAY);
    let rows = api.get(&format!("report?{PUTS}")).await.json()["rows"].take();
    let coverage = |row: &Value| {
        json!([
            row["cluster"],
            row["seconds"],
            row["observed_seconds"],
            row["caveat"]
        ])
    };
    assert_eq!(
        coverage(&rows[0]),
        json!(["DefaultCluster", DAY, 12 * HOUR, "partial"])
    );
    assert_eq!(coverage(&rows[1]), json!(["main", DAY, 120, "partial"]));
    let csv = api
        .get(&format!("report?{PUTS}&cluster=main&format=csv"))
        .await
        .text;
    assert_eq!(
        csv,
        "period,cluster,key,sum,times,seconds,observed_seconds,estimated_seconds\n2026-03-08,main,orders,1,1,86400,120,0\n"
    );

    let unknown = api
        .get("report?stat=GROUP_GET_SIZE&cluster=main")
        .await
        .json();
    assert_eq!(
        (&unknown["rows"], &unknown["caveat"]),
        (&json!([]), &json!("unknown"))
    );
}

#[tokio::test]
async fn a_broker_that_appears_leaves_earlier_time_as_it_was_and_one_that_falls_silent_is_missed() {
    let api = Api::new();
    let _first = api.store.broker("first").unwrap();
    api.pass(4 * HOUR);
    api.post(PUT).await.json();
    api.pass(MINUTE);
    let observed =
        async || api.get("daily?from=today").await.json()["days"][0]["observed_seconds"].take();
    assert_eq!(observed().await, 4 * HOUR + MINUTE);
    api.pass(HOUR);
    assert_eq!(observed().await, 4 * HOUR + 2 * MINUTE);
}

#[tokio::test]
async fn a_quiet_store_is_observed_up_to_now_without_a_commit() {
    let api = Api::new();
    let _broker = api.store.broker("host").unwrap();
    api.pass(MINUTE);
    api.clock.advance(Duration::from_secs(45));
    assert_eq!(
        api.by_minute(PUTS, "observed_seconds").await,
        json!([60, 45])
    );
    assert_eq!(api.by_minute(PUTS, "caveat").await, json!([null, null]));
}

#[tokio::test]
async fn a_peak_over_brokers_is_the_largest_sum_in_one_minute() {
    let api = Api::new();
    api.pass(HOUR);
    for (broker, minute, value) in [("a", 1, 900), ("b", 1, 20), ("a", 40, 50), ("b", 40, 700)] {
        let ts = NOON + minute * MINUTE;
        let event = json!({"op": "gauge", "stat": "GROUP_LAG", "key": "t@g", "value": value, "broker": broker, "ts": ts});
        api.post(event.to_string()).await.json();
    }
    for (question, list) in [
        (format!("history?key=t@g&step=hour&from={NOON}&"), "points"),
        ("history?step=day&from=today&".to_owned(), "points"),
        ("top?".to_owned(), "keys"),
        ("report?".to_owned(), "rows"),
        ("series?".to_owned(), "series"),
    ] {
        let answer = api.get(&format!("{question}stat=GROUP_LAG")).await.json();
        assert_eq!(answer[list][0]["peak"], 920, "{question}");
    }
}

#[tokio::test]
async fn a_refused_request_uses_up_no_series_stat_or_broker() {
    let api = Api::open(Store::builder_in_memory().max_series(20));
    let queue = |n| {
        json!({"op": "add", "stat": "QUEUE_PUT_NUMS", "key": format!("t@{n}"), "sum": 1})
            .to_string()
            + "\n"
    };
    let new_stat =
        r#"{"op":"gauge","stat":"DEPTH","key":"k","value":1,"broker":"other"}"#.to_owned() + "\n";
    let refused = api
        .post(new_stat + &String::from_iter((0..11).map(queue)))
        .await;
    refused.assert_refused(400, "per-queue");
    let health = api.health(&[]).await;
    assert_eq!(
        (&health["live_series"], &health["refused_records"]),
        (&json!(0), &json!(12))
    );
    assert_eq!(api.get("brokers").await.json()["brokers"], json!([]));

    api.post(String::from_iter((20..30).map(queue)))
        .await
        .json();
    api.post(r#"{"op":"add","stat":"DEPTH","key":"k","sum":1}"#)
        .await
        .json();
}

#[tokio::test]
async fn health_without_the_token_has_the_status_and_the_counts_but_no_names() {
    let mut api = Api::new();
    api.post(PUT).await.json();
    api.clock.set(UNIX_EPOCH + Duration::from_secs(NOON + HOUR));
    api.service = api.service.token("secret").unwrap();
    let full = api.health(&[("authorization", "Bearer secret")]).await;
    assert!(
        full["blind"][0].is_object() && full["notes"][0].is_string(),
        "{full}"
    );
    for headers in [&[][..], &[("authorization", "Bearer wrong")]] {
        let open = api.health(headers).await;
        assert_eq!(
            (&open["status"], &open["blind_sources"]),
            (&json!("ok"), &json!(1))
        );
        assert_eq!((&open["blind"], &open["notes"]), (&json!([]), &json!([])));
    }
}

#[tokio::test]
async fn a_retry_is_recognised_although_the_clock_has_jumped_a_month() {
    let api = Api::new();
    api.post_once("key", PUT).await.json();
    for unix in [NOON + 30 * DAY, NOON] {
        api.clock.set(UNIX_EPOCH + Duration::from_secs(unix));
        api.post_once(&format!("other-{unix}"), ALIVE).await.json();
        api.post_once("key", PUT).await.json();
    }
    assert_eq!(
        api.get(&format!("series?{PUTS}")).await.json()["series"][0]["sum"],
        1
    );
}
