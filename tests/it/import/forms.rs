//! The forms that logs come in, and what their stamps mean.

use brokerstats::Step;

use super::*;

fn each_line(edit: impl Fn(usize, &str) -> String) -> Vec<u8> {
    let lines = LOG_5.lines().enumerate();
    lines
        .map(|(n, line)| edit(n, line))
        .collect::<String>()
        .into_bytes()
}

#[test]
fn every_ordinary_form_of_a_log_gives_the_same_series() {
    let trace = "java.lang.IllegalStateException: [a] [b]\n\tat org.example.A.run(A.java:1)\n";
    let (head, tail) = LOG_5.split_at(LOG_5.len() / 2);
    let utf16 = format!("\u{feff}{}", LOG_5.replace('\n', "\r\n"));
    let forms = [
        ("gzip", gzip(LOG_5)),
        ("two gzip members", [gzip(head), gzip(tail)].concat()),
        ("CRLF", LOG_5.replace('\n', "\r\n").into()),
        ("byte-order mark", format!("\u{feff}{LOG_5}").into()),
        (
            "UTF-16",
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("no-break spaces", LOG_5.replace(' ', "\u{a0}").into()),
        (
            "colours",
            LOG_5
                .replace("Stats", "\x1b[01;31m\x1b[KStats\x1b[m")
                .into(),
        ),
        ("remarks", LOG_5.replace(".00\n", ".00 ← 高峰\n").into()),
        ("decimal commas", LOG_5.replace('.', ",").into()),
        ("no last line break", LOG_5.trim_end().into()),
        (
            "milliseconds",
            each_line(|n, line| format!("{},{n:03}{}\n", &line[..19], &line[19..])),
        ),
        (
            "stack traces",
            each_line(|_, line| format!("{line}\n{trace}")),
        ),
        (
            "a huge line",
            [&vec![0xfe; 1 << 20], &b"\n"[..], LOG_5.as_bytes()].concat(),
        ),
        ("a hole", [&vec![0; 1 << 16], LOG_5.as_bytes()].concat()),
    ];
    let expected = Site::with(LOG_5).everything();
    for (name, log) in forms {
        assert_eq!(Site::with(log).everything(), expected, "{name}");
    }
}

#[test]
fn a_name_in_another_script_survives_utf_16() {
    let log = put("10:00:00", "订单", 7);
    let marked = format!("\u{feff}{log}");
    let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(Site::with(utf16).everything(), Site::with(log).everything());
}

#[test]
fn a_line_belongs_to_the_minute_that_ends_nearest_its_stamp_and_stamps_add() {
    let stamps = [
        ("09:59:58", 1),
        ("10:00:29", 2),
        ("10:00:30", 5_000_000_000),
    ];
    let site = Site::with(stamps.map(|(time, sum)| put(time, "orders", sum)).concat());
    let query = between("2026-12-25 09:59", "2026-12-25 10:01").step(Step::Minute);
    let points = &site.history("TOPIC_PUT_NUMS", query)["points"];
    assert_eq!(points[0]["sum"], 3);
    assert_eq!(points[0]["observed_seconds"], 60);
    assert_eq!(points[1]["sum"], 5_000_000_000u64);
}

#[test]
fn the_midnight_line_belongs_to_the_day_before_in_the_zone_of_the_log() {
    let log = put("00:00:00", "orders", 1) + &put("00:01:00", "orders", 2);
    assert_eq!(Site::with(&log).totals().0, 2);
    let site = Site::new();
    site.import(&[log], &["--log-zone", "UTC"]);
    assert_eq!(site.totals().0, 3);
}

#[test]
fn a_repeated_hour_is_two_hours_even_if_the_log_rotated_in_the_second() {
    let stamps = [
        "01:59:00", "02:10:00", "02:50:00", "02:10:00", "02:50:00", "03:00:00",
    ];
    let lines: Vec<_> = (stamps.iter().zip([1, 2, 4, 8, 16, 32]))
        .map(|(time, sum)| put(time, "orders", sum).replace(DAY, "2026-10-25"))
        .collect();
    for logs in [
        vec![lines.concat()],
        vec![lines[4..].concat(), lines[..4].concat()],
    ] {
        let site = Site::new();
        site.import(&logs, &["--log-zone", "Europe/Berlin"]);
        let query = between("2026-10-24T23:00:00Z", "2026-10-25T02:00:00Z").step(Step::Hour);
        let points = &site.history("TOPIC_PUT_NUMS", query)["points"];
        assert_eq!(
            [0, 1, 2].map(|hour| points[hour]["sum"].as_u64().unwrap()),
            [1, 6, 56]
        );
    }
}

#[test]
fn a_gauge_is_read_once_its_line_is_complete() {
    let gauge = format!(
        "{DAY} 10:00:00 INFO - [GROUP_GET_FALL_SIZE] [0@orders@billing] Stats Every 5 Minutes, Value: 98"
    );
    let log = put("10:00:00", "orders", 1) + &gauge;
    let site = Site::new();
    assert!(
        site.import(&[&log], &[])
            .contains("1 line skipped: cut short")
    );
    site.import(&[log + "76\n"], &[]);
    let history = site.history("GROUP_GET_FALL_SIZE", between(DAY, DAY));
    assert_eq!(
        history["total"],
        serde_json::json!({"peak": 9_876, "times": 1})
    );
}

#[test]
fn totals_are_derived_until_an_upgrade_and_taken_after_it() {
    let log = [
        put("10:00:00", "orders", 10),
        put("10:00:00", "SCHEDULE_TOPIC_XXXX", 7),
        put("10:01:00", "orders", 100),
        line(
            "10:01:01",
            "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC",
            "DefaultCluster",
            99,
        ),
    ];
    assert_eq!(Site::with(log.concat()).totals().0, 109);
}

#[test]
fn a_broker_and_its_cluster_need_no_plain_names() {
    // Java reads broker.conf as Latin-1, and logs the name that it made of it.
    let logged: String = "华东 ".bytes().map(char::from).collect();
    let log = line("10:00:00", "BROKER_PUT_NUMS", &logged, 2) + &put("10:00:00", "orders", 2);
    let site = Site::new();
    let summary = site.import(&[log], &["--broker", "=代理\u{202e}"]);
    assert!(summary.contains(r"华东 /=代理\u{202e},"), "{summary}");
    let scope = ["--cluster", "华东", "--broker", "=代理\u{202e}"];
    let daily = [&["daily", "--from", DAY, "--to", DAY], &scope[..]].concat();
    assert_eq!(program::json(&site.db, &daily)["days"][0]["put"], 2);
    let table = program::run(&site.db, &["brokers"]).out;
    assert!(table.contains(r"=代理\u{202e}"), "{table}");
    let sheet = program::run(&site.db, &["brokers", "--format", "csv"]).out;
    assert!(sheet.contains("\n'=代理"), "{sheet}");
}

#[test]
fn the_cluster_is_the_logs_unless_named_and_its_own_topic_never_counts() {
    let log = line("10:00:00", "BROKER_PUT_NUMS", "east", 3)
        + &put("10:00:00", "east", 1)
        + &put("10:00:00", "orders", 2);
    for (flags, name) in [
        (&[][..], "east/broker-a"),
        (&["--cluster", "west"], "west/broker-a"),
    ] {
        let site = Site::new();
        assert!(site.import(&[&log], flags).contains(name));
        assert_eq!(site.totals().0, 2);
    }
}

#[test]
fn a_stamps_own_offset_wins_and_a_containers_log_or_one_without_averages_is_read() {
    let with_zone = include_str!("../../fixtures/stats-log/stamp-with-zone.log");
    let container = include_str!("../../fixtures/stats-log/container.log");
    let no_average = include_str!("../../fixtures/stats-log/no-average.log");
    let logs = [
        (with_zone.to_owned(), Some(300)),
        (with_zone.replace("+00:00", "Z"), Some(300)),
        (
            with_zone
                .replace("T02:", " 04:")
                .replace("+00:00", " +0200"),
            Some(300),
        ),
        (
            with_zone
                .replace("-05T02:", "-04T21:")
                .replace("+00:00", "-05:00"),
            Some(300),
        ),
        (container.to_owned(), Some(300)),
        (container.replace('\n', "\n\u{feff}"), Some(300)),
        (no_average.to_owned(), None),
        (no_average.trim_end().to_owned(), None),
    ];
    for (log, times) in logs {
        let minutes = between("2026-10-05T02:00:00Z", "2026-10-05T02:02:00Z");
        let history = Site::with(&log).history("TOPIC_PUT_NUMS", minutes);
        assert_eq!(
            history["total"],
            serde_json::json!({"sum": 300, "times": times}),
            "{log}"
        );
    }
}
