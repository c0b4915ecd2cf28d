//! Tests against the real Prometheus, Alertmanager and VictoriaMetrics. `tests/prometheus/run`
//! starts them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod alertmanager;
mod grafana;
#[path = "../it/program.rs"]
#[expect(dead_code, reason = "the other test binary uses the rest")]
mod program;
mod servers;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use self::program::Server;
use self::servers::{Database, eventually, reserved_address};

const ODD_TOPIC: &str = "a\"b\\n} 主题";
const PUTS: &str = "brokerstats_topic_put_messages_total";

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

fn post(server: &Server, events: impl IntoIterator<Item = Value>) {
    let lines: Vec<_> = events.into_iter().map(|event| event.to_string()).collect();
    let (status, body) = server.post(&lines.join("\n"));
    assert_eq!(status, 200, "{body}");
}

fn remote_health(server: &Server) -> Value {
    server.json("/health")["remote_write"].clone()
}

fn await_error(server: &Server, words: &str) {
    eventually(words, || {
        remote_health(server)["error"]
            .as_str()?
            .contains(words)
            .then_some(())
    });
}

/// Waits until all before `until` is sent, none of it skipped.
fn await_sent(server: &Server, until: u64) {
    let health = eventually("the backlog is sent", || {
        let health = remote_health(server);
        let backlog = health["backlog_minutes"].as_u64()?;
        (backlog < (now() - until) / 60).then_some(health)
    });
    assert_eq!(
        (&health["rejected_minutes"], &health["expired_minutes"]),
        (&json!(0), &json!(0))
    );
}

/// Fills a store with `minutes` minutes in which topic `tN` gets N messages each, and returns
/// their start.
fn fill(db: &Path, topics: u64, minutes: u64) -> u64 {
    let start = (now() / 60 - minutes - 3) * 60;
    let events = (0..minutes).flat_map(|minute| {
        (1..=topics).map(move |n| json!({"op": "put", "topic": format!("t{n}"), "messages": n, "ts": start + minute * 60}))
    });
    post(&Server::start(db, &[]), events);
    start
}

/// Holds the receiver to every sample of [`fill`], and to the totals that the sender shows.
fn assert_complete(receiver: &Database, sender: &Server, topics: u64, minutes: u64, start: u64) {
    let end = start + minutes * 60;
    let expected: BTreeMap<_, BTreeMap<_, _>> = (1..=topics)
        .map(|n| {
            (
                format!("t{n}"),
                (1..=minutes)
                    .map(|m| (start + m * 60, (n * m).to_string()))
                    .collect(),
            )
        })
        .collect();
    let samples = |series: &Value| {
        let values = series["values"].as_array().unwrap().iter();
        let values = values.map(|pair| {
            (
                pair[0].as_f64().unwrap() as u64,
                pair[1].as_str().unwrap().to_owned(),
            )
        });
        (
            series["metric"]["topic"].as_str().unwrap().to_owned(),
            values.collect(),
        )
    };
    eventually("the receiver has every sample", || {
        let found = receiver.query(&format!("{PUTS}[1d]"), end + 1)?;
        (found.iter().map(samples).collect::<BTreeMap<_, _>>() == expected).then_some(())
    });
    let ours = sender.get("/metrics").1;
    for (topic, samples) in expected {
        let line = format!(
            "{PUTS}{{broker=\"broker-a\",cluster=\"DefaultCluster\",topic=\"{topic}\"}} {}\n",
            samples[&end]
        );
        assert!(ours.contains(&line), "{line}");
    }
}

#[test]
fn promtool_finds_nothing_wrong_and_a_real_scrape_parses() {
    let (folder, address) = (tempfile::tempdir().unwrap(), reserved_address());
    let url = format!("http://{address}/api/v1/write");
    let server = Server::start(&folder.path().join("stats.redb"), &["--remote-write", &url]);
    // Every stat that RocketMQ has, from the one list of them.
    let source = include_str!("../../src/model/stats/rocketmq.rs");
    let is_stat = |word: &&str| {
        word.len() > 3
            && word
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || b"_2".contains(&byte))
    };
    // A row starts with `NAME:`, or with `CONSTANT = "NAME":`.
    let rows = source.lines().take_while(|line| *line != "}");
    let names = rows.filter_map(|line| line.split_once(':')?.0.rsplit(' ').next());
    let stats: Vec<_> = names
        .map(|name| name.trim_matches('"'))
        .filter(is_stat)
        .chain(["my.own", "my_own", "MY_MILLIS"])
        // A total cannot be posted, and follows from its keys.
        .filter(|stat| !stat.starts_with("BROKER_"))
        .collect();
    assert!(stats.len() > 35);
    for (stat, key) in stats
        .iter()
        .flat_map(|stat| ["a", "a@", "1@b", "1@b@c", "a@b@c@d"].map(|key| (stat, key)))
    {
        let is_gauge = [
            "FALL", "LAG", "STATUS", "CLIENTS", "LOST", "CATCH_UP", "RUNTIME", "my.own",
        ]
        .iter()
        .any(|part| stat.contains(part));
        let (op, field) = if is_gauge {
            ("gauge", "value")
        } else if stat.ends_with("_MILLIS") {
            ("observe", "value")
        } else {
            ("add", "sum")
        };
        post(
            &server,
            [json!({"op": op, "stat": stat, "key": key, field: 5})],
        );
    }
    post(
        &server,
        [json!({"op": "put", "topic": ODD_TOPIC, "messages": 42})],
    );

    let (text, file) = (server.get("/metrics").1, folder.path().join("metrics.txt"));
    std::fs::write(&file, &text).unwrap();
    let check = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(File::open(file).unwrap())
        .output()
        .unwrap();
    assert!(
        check.status.success() && check.stderr.is_empty(),
        "{check:?}"
    );

    let target = server.url.strip_prefix("http://").unwrap();
    let job = json!({"job_name": "stats", "scrape_interval": "2s", "static_configs": [{"targets": [target]}]});
    let prometheus = Database::prometheus(
        folder.path(),
        &address,
        &json!({"scrape_configs": [job]}).to_string(),
    );
    let lines = text.lines().filter(|line| !line.starts_with('#')).count();
    eventually("every line is a series of its own", || {
        let found = prometheus.query(r#"{job="stats",__name__=~"brokerstats_.*"}"#, now())?;
        (found.len() == lines).then_some(())
    });
    let found = prometheus
        .query(&format!("{PUTS}{{job=\"stats\"}} == 42"), now())
        .unwrap();
    assert_eq!(found[0]["metric"]["topic"], ODD_TOPIC);
}

#[test]
fn prometheus_has_every_minute_after_an_outage_and_a_kill() {
    let (folder, address) = (tempfile::tempdir().unwrap(), reserved_address());
    let db = folder.path().join("stats.redb");
    let start = fill(&db, 300, 50);
    let url = format!("http://{address}/api/v1/write");
    await_error(
        &Server::start(&db, &["--remote-write", &url, "--remote-write-since", "2h"]),
        "cannot reach",
    );

    // Only the stored cursor can take this sender back more than 30 minutes.
    let prometheus = Database::prometheus(folder.path(), &address, "{}");
    let sender = Server::start(&db, &["--remote-write", &url]);
    await_sent(&sender, start + 50 * 60);
    assert_complete(&prometheus, &sender, 300, 50, start);
}

#[test]
fn prometheus_has_every_minute_of_a_backlog_that_is_not_too_old_for_it() {
    // Past its hour it answers 400. Past a window for late samples, versions before 2.50 answer 500.
    let late_samples = json!({"storage": {"tsdb": {"out_of_order_time_window": "75m"}}});
    for (config, window) in [(json!({}), 60), (late_samples, 75)] {
        let (folder, address) = (tempfile::tempdir().unwrap(), reserved_address());
        let prometheus = Database::prometheus(folder.path(), &address, &config.to_string());
        let url = format!("http://{address}/api/v1/write");
        // Another store's samples give it a present. That store is stopped so that it stays put.
        let other = folder.path().join("other.redb");
        fill(&other, 1, 1);
        let flags = ["--remote-write", &url, "--remote-write-label", "site=other"];
        let other = Server::start(&other, &flags);
        await_sent(&other, now() - 120);
        drop(other);
        let present = eventually("it has the other store's samples", || {
            let found = prometheus.query(&format!("timestamp({PUTS})"), now())?;
            found.first()?["value"][1].as_str()?.parse::<u64>().ok()
        });

        let (db, topics, minutes) = (folder.path().join("stats.redb"), 300, 110);
        let start = fill(&db, topics, minutes);
        let sender = Server::start(&db, &["--remote-write", &url, "--remote-write-since", "3h"]);
        let too_old = (present - window * 60 - start) / 60 - 1;
        let health = eventually("the backlog is sent", || {
            let health = remote_health(&sender);
            (health["backlog_minutes"].as_u64()? < 2).then_some(health)
        });
        assert_eq!(health["rejected_minutes"], too_old);
        let query = format!("count_over_time({PUTS}{{site=\"\"}}[1d])");
        let found = prometheus.query(&query, start + minutes * 60 + 1).unwrap();
        assert_eq!(found.len() as u64, topics);
        for series in found {
            assert_eq!(series["value"][1], (minutes - too_old).to_string());
        }
    }
}

#[test]
fn victoria_metrics_has_every_minute_after_kills_amid_the_backlog_over_tls() {
    let (folder, address) = (tempfile::tempdir().unwrap(), reserved_address());
    let (folder, minutes) = (folder.path(), 600);
    let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem \
        -out cert.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let made = Command::new("openssl")
        .args(certificate.split_whitespace())
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    let guarded = "-tls -tlsCertFile=cert.pem -tlsKeyFile=key.pem -httpAuth.username=me -httpAuth.password=right";

    let db = folder.join("stats.redb");
    let start = fill(&db, 20, minutes);
    let send = |password: &str, is_trusted: bool| {
        let url = format!("https://{address}/api/v1/write");
        let mut command =
            program::command(&db, &["serve", "--listen", "0", "--remote-write", &url]);
        command.args(["--remote-write-since", "1d", "--remote-write-user", "me"]);
        if is_trusted {
            command
                .arg("--remote-write-ca-file")
                .arg(folder.join("cert.pem"));
        }
        command.env("BROKERSTATS_REMOTE_WRITE_PASSWORD", password);
        Server::spawn(command)
    };
    await_error(&send("right", true), "cannot reach");
    let victoria = Database::victoria(folder, &address, guarded);
    await_error(&send("right", false), "certificate");
    await_error(&send("wrong", true), "401");
    await_sent(&send("right", true), start + 60);
    victoria.stop();

    let sender = send("right", true);
    let victoria = Database::victoria(folder, &address, guarded);
    eventually("it listens", || std::net::TcpStream::connect(&address).ok());
    await_sent(&sender, start + minutes * 60);
    victoria.stop();
    assert_complete(
        &Database::victoria(folder, &address, ""),
        &sender,
        20,
        minutes,
        start,
    );
}
