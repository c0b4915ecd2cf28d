//! However the lines arrive, each counts once.

use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use brokerstats::{ManualClock, Store};

use super::*;

#[test]
fn a_minute_split_by_rotation_adds_up_in_either_order_together_or_apart() {
    for log in [LOG_4, LOG_5] {
        let expected = Site::with(log).everything();
        for stat in ["[TOPIC_PUT_NUMS]", "[BROKER_GET_NUMS]"] {
            let (head, tail) = split(log, "14:16:00", stat);
            let runs: [&[&[&str]]; 3] =
                [&[&[tail, head]], &[&[head], &[tail]], &[&[tail], &[head]]];
            for imports in runs {
                let site = Site::new();
                for logs in imports {
                    site.import(logs, &[]);
                }
                assert_eq!(site.everything(), expected, "split before {stat}");
            }
        }
    }
}

#[test]
fn a_log_that_grows_by_any_number_of_bytes_counts_each_line_once() {
    for log in [LOG_4, LOG_5] {
        let site = Site::new();
        for length in (500..log.len()).step_by(6_151).chain([log.len()]) {
            site.import(&[&log[..length]], &[]);
        }
        assert_eq!(site.everything(), Site::with(log).everything());
    }
}

#[test]
fn overlapping_copies_count_each_line_once() {
    let (head, _) = split(LOG_5, "14:22:00", "[TOPIC_PUT_NUMS]");
    let (_, tail) = split(LOG_5, "14:15:00", "[BROKER_PUT_NUMS]");
    let (together, apart) = (Site::new(), Site::with(tail));
    together.import(&[tail, head, LOG_5], &[]);
    apart.import(&[head], &[]);
    assert_eq!(together.totals(), REAL_TOTALS);
    assert_eq!(apart.everything(), together.everything());
}

/// A line for each minute of the first `days` of November.
fn november(days: u64) -> String {
    let minute = |n: u64| {
        let time = format!("{:02}:{:02}:00", n / 60 % 24, n % 60);
        put(&time, "orders", 3).replace(DAY, &format!("2026-11-{:02}", n / 1_440 + 1))
    };
    (0..days * 1_440).map(minute).collect()
}

fn lifetime_orders(db: &std::path::Path) -> Option<u64> {
    let reader = brokerstats::Reader::open(db).ok()?;
    let page = reader
        .series("TOPIC_PUT_NUMS", &brokerstats::Query::new())
        .ok()?;
    serde_json::to_value(page).unwrap()["series"][0]["sum"].as_u64()
}

/// A store whose import got a `kill -9` soon after its first commit.
fn killed_import(log: &str) -> Site {
    let site = Site::new();
    let arguments = [
        "import",
        "--zone",
        "Asia/Shanghai",
        &site.write("stats.log", log),
    ];
    let mut command = program::command(&site.db, &arguments);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while lifetime_orders(&site.db).is_none() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    site
}

#[test]
fn a_killed_import_is_completed_and_is_still_known_once_its_minutes_have_expired() {
    let (log, whole) = (november(20), 20 * 1_440 * 3);
    let site = (0..10)
        .map(|_| killed_import(&log))
        .find(|site| lifetime_orders(&site.db).unwrap() < whole)
        .expect("every kill came after the import had ended");
    site.import(&[&log], &[]);
    assert_eq!(lifetime_orders(&site.db), Some(whole));

    let month = between("2026-11-01", "2026-11-20").step(brokerstats::Step::Minute);
    let kept = site.history("TOPIC_PUT_NUMS", month)["points"]
        .as_array()
        .unwrap()
        .len();
    assert!(kept < 19 * 1_440, "no minute expired");
    assert!(site.import(&[november(2)], &[]).contains(" 0 lines used"));
    site.refuses(
        &[november(1).replace("SUM: 3", "SUM: 4")],
        &[],
        1,
        "another broker's",
    );
}

#[test]
fn minutes_that_the_store_recorded_are_skipped_for_the_master_only() {
    let site = Site::new();
    // 2026-12-25T10:00:10+08:00
    let clock = ManualClock::new(UNIX_EPOCH + Duration::from_secs(1_798_164_010));
    let store = Store::builder(&site.db)
        .zone("Asia/Shanghai")
        .clock(&clock)
        .open()
        .unwrap();
    store.broker("broker-a").unwrap().put("orders", 1_000, 0);
    clock.advance(Duration::from_secs(1));
    store.close(Duration::from_secs(30)).unwrap();

    let log = put("10:00:00", "orders", 1) + &put("10:01:00", "orders", 20);
    let summary = site.import(&[&log], &[]);
    assert!(
        summary.contains("1 line skipped: in 1 minute that the store recorded"),
        "{summary}"
    );
    assert_eq!(site.totals().0, 1_001);
    site.import(&[&log], &["--broker-id", "1", "--allow-identical"]);
    assert_eq!(site.totals().0, 1_022);
}
