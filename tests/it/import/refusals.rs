//! A refusal names its cause, and neither creates nor changes a store.

use super::*;

#[test]
fn a_bad_file_after_a_good_one_stops_the_whole_import() {
    let packed = gzip(LOG_4);
    let mut flipped = packed.clone();
    flipped[packed.len() - 6] ^= 1;
    let client = line("10:00:00", "CONSUME_RT", "orders@billing", 5);
    let future = put("10:00:00", "orders", 1).replace(DAY, "4000-01-01");
    let files: [(&[u8], &str); 6] = [
        (b"", "has no broker stats line"),
        (
            b"2026-12-25 10:00:00 INFO main - boot success\n",
            "has no broker stats line",
        ),
        (client.as_bytes(), "a client's log"),
        (&packed[..packed.len() / 2], "cannot unpack"),
        (&flipped, "cannot unpack"),
        (future.as_bytes(), "--log-zone"),
    ];
    let good = put("09:00:00", "orders", 1);
    for site in [Site::new(), Site::with(LOG_4)] {
        for (file, words) in files {
            site.refuses(&[good.as_bytes(), file], &[], 1, words);
        }
        site.refuses(&[&good], &["no-such.log"], 1, "cannot read no-such.log");
        site.refuses(&[&good], &["."], 2, "not a regular file");
        site.refuses(
            &[&good],
            &["--log-zone", "Mars"],
            2,
            "unknown time zone `Mars`",
        );
        site.refuses(&[&good], &["--broker", "a b"], 2, "not a valid broker name");
    }
}

#[test]
fn another_brokers_log_is_refused_until_it_has_a_name_or_an_id_of_its_own() {
    Site::new().refuses(&[LOG_4, LOG_5], &[], 1, "probably another broker's log");
    let site = Site::with(LOG_4);
    site.refuses(&[LOG_5], &[], 1, "probably another broker's log");
    site.import(&[LOG_5], &["--broker-id", "1"]);
    site.import(&[LOG_5], &["--broker", "broker-b", "--allow-identical"]);
    assert_eq!(site.totals(), (3 * 1_981, 3 * 3_601));
    site.refuses(&[LOG_4], &[], 2, "say whose it is with --broker");
}

#[test]
fn one_changed_line_is_found_in_a_whole_log_and_by_itself() {
    let site = Site::with(LOG_4);
    let changed = LOG_4.replace(
        "[audit] Stats In One Minute, SUM: 30 ",
        "[audit] Stats In One Minute, SUM: 31 ",
    );
    site.refuses(
        &[changed],
        &[],
        1,
        "line 23: TOPIC_PUT_NUMS of `audit` differs",
    );
    site.refuses(
        &[put("14:06:00", "audit", 31)],
        &[],
        1,
        "line 1: TOPIC_PUT_NUMS of `audit` differs",
    );
}

#[test]
fn logs_of_two_clusters_are_refused() {
    let logs = [("10:00:00", "east"), ("11:00:00", "west")];
    let logs = logs.map(|(time, cluster)| line(time, "BROKER_PUT_NUMS", cluster, 1));
    Site::new().refuses(&logs, &[], 2, "`east` and `west`");
}

#[test]
fn a_new_store_on_a_utc_host_needs_a_zone_and_then_keeps_it() {
    let site = Site::new();
    let log = site.write("stats.log", LOG_4);
    let finished = program::run(&site.db, &["import", &log]);
    assert_eq!((finished.code, site.bytes()), (Some(2), None));
    assert!(finished.err.contains("--zone"), "{finished:?}");
    let finished = program::run(&site.db, &["import", "--zone", "UTC", &log]);
    assert_eq!(finished.code, Some(0), "{finished:?}");
    site.refuses(&[LOG_4], &[], 1, "UTC, not Asia/Shanghai");
}
