//! `/metrics` and the flags of remote write, through the program.

use crate::program::{Server, command, run};

#[test]
fn counters_outlive_a_kill_and_keys_stay_label_values() {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("stats.redb");
    let events = r#"{"op":"get","topic":"a\"b\\","group":"组","messages":3,"bytes":70}
        {"op":"add","stat":"TOPIC_PUT_LATENCY","key":"2@orders","sum":250}
        {"op":"add","stat":"GROUP_GET_NUMS","key":"odd@","sum":1}
        {"op":"gauge","stat":"my.depth","key":"x} 1","value":9}
        {"op":"gauge","stat":"my.depth","key":"x} 1","value":4}"#;
    assert_eq!(Server::start(&db, &[]).post(events).0, 200);
    let server = Server::start(&db, &[]);
    assert_eq!(server.post(events).0, 200);
    let (status, text) = server.get("/metrics");
    assert_eq!(status, 200);
    let text = text.replace(r#"broker="broker-a",cluster="DefaultCluster""#, "…");
    for line in [
        r#"brokerstats_group_get_messages_total{…,group="组",topic="a\"b\\"} 6"#,
        r#"brokerstats_group_get_bytes_total{…,group="组",topic="a\"b\\"} 140"#,
        r#"brokerstats_group_get_calls_total{…,group="组",topic="a\"b\\"} 2"#,
        r#"brokerstats_group_get_messages_total{…,key="odd@"} 2"#,
        r#"brokerstats_topic_put_latency_seconds_total{…,queue="2",topic="orders"} 0.5"#,
        r#"brokerstats_custom_value{…,key="x} 1",stat="my.depth"} 4"#,
        "brokerstats_broker_get_messages_total{…} 6",
        "brokerstats_store_healthy 1",
    ] {
        assert!(
            text.lines().any(|found| found == line),
            "no {line} in\n{text}"
        );
    }
}

#[test]
fn bad_flags_are_refused_without_a_file_or_an_echo_of_the_secret() {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("stats.redb");
    for (flags, words) in [
        ("ftp://me:hush@127.0.0.1/", "not an http or https URL"),
        ("http://127.0.0.1:99999/?hush", "not an http or https URL"),
        (
            "http://127.0.0.1/ --remote-write-user me",
            "--remote-write-password-file",
        ),
        (
            "http://127.0.0.1/ --remote-write-token-file missing",
            "cannot read missing",
        ),
        ("http://127.0.0.1/ --remote-write-label topic=x", "is taken"),
        (
            "http://127.0.0.1/ --remote-write-label __name__=x",
            "NAME=VALUE",
        ),
        (
            "https://127.0.0.1/ --remote-write-ca-file Cargo.toml",
            "no CA certificates",
        ),
    ] {
        let line = format!("serve --listen 0 --remote-write {flags}");
        let finished = run(&db, &line.split(' ').collect::<Vec<_>>());
        assert!(
            finished.code != Some(0) && finished.err.contains(words),
            "{finished:?}"
        );
        assert!(!finished.err.contains("hush") && !db.exists());
    }
    let mut help = command(&db, &["serve", "--help"]);
    let help = help
        .env("BROKERSTATS_REMOTE_WRITE", "http://me:hush@127.0.0.1/")
        .output()
        .unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    assert!(help.contains("BROKERSTATS_REMOTE_WRITE") && !help.contains("hush"));
}
