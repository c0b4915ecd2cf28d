//! `capacity`.

use std::path::Path;
use std::time::UNIX_EPOCH;

use brokerstats::{Caveat, Query, Step};
use serde_json::{Value, json};

use super::site::{HOUR, PATIENCE, TwoBrokers};
use crate::program::{self, Server};

/// A store whose brokers peak in different minutes of its first day, and together in a third.
fn with_peaks(site: TwoBrokers) -> TwoBrokers {
    for (time, on_a, on_b) in [("09:05", 600, 0), ("09:06", 420, 480), ("15:30", 60, 720)] {
        site.go_to(&format!("01 {time}"));
        site.a.put("orders", on_a, 1_000);
        site.b.put("orders", on_b, 1_000);
        site.b.put("SCHEDULE_TOPIC_XXXX", 90_000, 0);
        site.a.get("orders", "billing", on_b, 0);
    }
    site.go_to("02 00:00");
    site.store.flush(PATIENCE).unwrap();
    site
}

/// The rate, time and caveat of the peak of puts: of each broker, and then of all.
fn put_peaks(db: &Path) -> Value {
    let report = program::json(
        db,
        &["capacity", "--from", "2024-03-01", "--to", "2024-03-01"],
    );
    let rows = report["brokers"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&report["total"]]);
    let time = |row: &Value| row["peak_put_at"].as_str().map(|at| at[11..16].to_owned());
    rows.map(|row| json!([row["peak_put_rate"], time(row), row["peak_put_caveat"]]))
        .collect()
}

fn pass_days(site: &TwoBrokers, days: u32) {
    site.clock.advance(24 * HOUR * days);
    site.store.flush(PATIENCE).unwrap();
}

#[test]
fn peaks_outlive_their_minutes_in_every_copy_and_become_estimates_when_hours_expire() {
    let site = with_peaks(TwoBrokers::keeping(2, 10));
    let exact = json!([
        [10.0, "09:05", null],
        [12.0, "15:30", null],
        [15.0, "09:06", null]
    ]);
    assert_eq!(put_peaks(&site.db), exact);
    let total = site.reader().capacity(&Query::new()).unwrap().total;
    assert_eq!(total.peak_get_rate, Some(12.0));

    pass_days(&site, 3);
    site.wait_for_expiry(Step::Minute);
    assert_eq!(put_peaks(&site.db), exact);
    let [backup, salvaged] = ["backup", "salvaged"].map(|name| site.folder.path().join(name));
    assert_eq!(
        program::run(&site.db, &["backup", backup.to_str().unwrap()]).code,
        Some(0)
    );
    for command in [
        &["compact"][..],
        &["salvage", salvaged.to_str().unwrap()],
        &["verify"],
    ] {
        let finished = program::run(&backup, command);
        assert_eq!(finished.code, Some(0), "{finished:?}");
    }
    assert_eq!(put_peaks(&salvaged), exact);

    pass_days(&site, 10);
    site.wait_for_expiry(Step::Hour);
    assert_eq!(
        put_peaks(&site.db)[0],
        json!([1_080.0 / 86_400.0, "00:00", "estimated"])
    );
}

#[test]
fn a_log_that_is_imported_into_expired_minutes_has_an_exact_peak() {
    let site = with_peaks(TwoBrokers::keeping(2, 30));
    pass_days(&site, 3);
    site.wait_for_expiry(Step::Minute);
    site.store.close(PATIENCE).unwrap();
    let log = site.folder.path().join("stats.log");
    let line = "2024-03-01 15:31:00 INFO - [TOPIC_PUT_NUMS] [orders] Stats In One Minute, SUM: 1200 TPS: 20.00 AVGPT: 1.00\n";
    std::fs::write(&log, line).unwrap();
    let finished = program::run(
        &site.db,
        &[
            "import",
            "--broker",
            "broker-c",
            "--log-zone",
            "UTC",
            log.to_str().unwrap(),
        ],
    );
    assert_eq!(finished.code, Some(0), "{finished:?}");
    let peaks = put_peaks(&site.db);
    assert_eq!(peaks[2], json!([20.0, "15:30", "partial"]));
    assert_eq!(peaks[3], json!([33.0, "15:30", null]));
}

#[test]
fn a_filling_disk_gets_a_date_and_one_that_rises_and_falls_each_day_does_not() {
    let site = TwoBrokers::keeping(14, 30);
    for step in 0..40_u64 {
        // Messages expire at each midnight, and one disk keeps 2% more every day.
        let (day, since_expiry) = (step / 4, step % 4);
        let now_ms = site
            .clock
            .now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_millis();
        for (broker, percent, hours) in [(&site.a, 30 + 2 * day, 72), (&site.b, 60, 48)] {
            let ratio = format!("0.{}", percent + 4 * since_expiry);
            let oldest = (now_ms - hours * 3_600_000).to_string();
            broker.set_runtime([
                ("commitLogDiskRatio", ratio),
                ("earliestMessageTimeStamp", oldest),
            ]);
        }
        site.a
            .put("orders", if day < 5 { 6_000 } else { 7_500 }, 1 << 30);
        site.b.put("orders", 6_000, 1 << 29);
        site.a.get("orders", "billing", 4_500, 0);
        site.store.flush(PATIENCE).unwrap();
        site.clock.advance(6 * HOUR);
    }
    let report = site.reader().capacity(&Query::new()).unwrap();
    let [a, b] = [0, 1].map(|index| report.brokers[index].figures);
    assert_eq!((a.disk_ratio, a.days_until_full), (Some(0.6), Some(20.0)));
    assert_eq!((b.disk_ratio, b.days_until_full), (Some(0.72), None));
    assert_eq!(
        (a.retained_hours, b.retained_hours),
        (Some(78.0), Some(54.0))
    );
    assert_eq!(
        (a.bytes_per_day, a.growth, b.growth),
        (Some(4 << 30), Some(0.25), Some(0.0))
    );
    let total = report.total;
    assert_eq!(
        (total.disk_ratio, total.days_until_full),
        (Some(0.72), Some(20.0))
    );
    assert_eq!(
        (total.bytes_per_day, total.bytes_per_day_caveat),
        (Some(6 << 30), Some(Caveat::Partial))
    );

    let table = program::run(
        &site.db,
        &["capacity", "--from", "2024-03-01", "--to", "2024-03-10"],
    )
    .out;
    assert!(
        table.contains("60%      20d") && table.contains("72%        -"),
        "{table}"
    );
}

#[test]
fn dated_events_have_peaks_and_a_volume_but_no_disk() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(&folder.path().join("stats.redb"), &["--zone", "UTC"]);
    assert_eq!(
        server.json("/api/v1/capacity")["total"]["peak_put_rate"],
        Value::Null
    );
    let put = |ts, messages| json!({ "op": "put", "topic": "orders", "ts": ts, "messages": messages, "bytes": 500 });
    let events = json!([put("2024-03-01 09:00", 60), put("2024-03-02 10:00", 120)]);
    assert_eq!(server.post(&events.to_string()).0, 200);
    let total = server.json("/api/v1/capacity?to=2024-03-05")["total"].take();
    let fields = [
        "peak_put_rate",
        "peak_get_rate",
        "bytes_per_day",
        "growth",
        "disk_ratio",
        "retained_hours",
    ];
    let figures = Value::from_iter(fields.map(|it| total[it].clone()));
    assert_eq!(figures, json!([2.0, null, 500, 1.0, null, null]));
}
