use std::fs;
use std::net::TcpListener;
use std::time::{SystemTime, UNIX_EPOCH};

use super::{assert_refused, place, recorded, succeeds, words};
use crate::program::{Server, agent, command, json, run};

fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

/// A zone in which it is about noon, so that the day cannot end during a test.
fn zone_at_noon() -> String {
    format!("--zone={:+03}:00", 12 - (now() / 3_600 % 24) as i64)
}

fn put(server: &Server, messages: u64, at: u64) {
    let event = format!(r#"{{"op":"put","topic":"orders","messages":{messages},"ts":{at}}}"#);
    let (status, body) = server.post(&event);
    assert_eq!(status, 200, "{body}");
}

#[test]
fn a1_yesterday_and_today_survive_a_kill() {
    let (_folder, db) = place();
    let server = Server::start(&db, &[&zone_at_noon()]);
    put(&server, 700, now() - 86_400);
    put(&server, 300, now());
    drop(server);

    let server = Server::start(&db, &[]);
    put(&server, 50, now());
    let expected = serde_json::json!({
        "yesterday": 700, "today": 350, "yesterday_morning": 0, "today_morning": 700, "now": 1_050
    });
    assert_eq!(server.json("/api/v1/baselines")["put"], expected);
    assert_eq!(json(&db, &["baselines"])["put"], expected);
}

#[test]
fn a13_retention_stays_as_stored_unless_it_is_named() {
    let (_folder, db) = place();
    drop(Server::start(
        &db,
        &words("--keep-minutes 90d --keep-hours forever"),
    ));
    let log = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/stats-log/5.3.3.log"
    );
    let imported = run(&db, &["import", log]);
    assert_eq!(imported.code, Some(0), "{imported:?}");
    drop(Server::start(&db, &[]));
    let refused = run(&db, &words("serve --listen 0 --keep-minutes 0"));
    assert_refused(&refused, 2, "minutes");
    let info = json(&db, &["info"]);
    assert_eq!(
        [&info["keep_minutes"], &info["keep_hours"]],
        ["90d", "forever"]
    );
}

#[test]
fn reading_after_a_kill_changes_no_byte() {
    let (_folder, db) = place();
    let server = Server::start(&db, &[&zone_at_noon()]);
    put(&server, 42, now());
    drop(server);
    let before = fs::read(&db).unwrap();
    assert_eq!(json(&db, &["baselines"])["put"]["today"], 42);
    for line in [
        "info",
        "daily",
        "stats",
        "brokers",
        "history TOPIC_PUT_NUMS",
        "report TOPIC_PUT_NUMS",
    ] {
        succeeds(&db, line);
    }
    assert!(fs::read(&db).unwrap() == before);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_server_cleanly_and_it_says_which_file_it_used() {
    let (folder, db) = place();
    for (signal, verb, total) in [("TERM", "created", 5), ("INT", "opened", 10)] {
        let log = folder.path().join(signal);
        let mut serve = command(&db, &words("serve --listen 0 --zone Asia/Shanghai"));
        serve.stderr(fs::File::create(&log).unwrap());
        let mut server = Server::spawn(serve);
        put(&server, 5, now());
        assert_eq!(super::stop(&mut server, signal), Some(0));
        let log = fs::read_to_string(log).unwrap();
        assert!(
            log.contains(&format!("{verb} {} (zone Asia/Shanghai)", db.display())),
            "{log}"
        );
        assert_eq!(json(&db, &["baselines"])["put"]["now"], total);
    }
}

#[test]
fn a_refused_start_creates_no_file_and_changes_none() {
    let (folder, missing) = place();
    let (_folder, existing) = recorded();
    let before = fs::read(&existing).unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let token_file = |name: &str, token: &str| {
        let file = folder.path().join(name);
        fs::write(&file, token).unwrap();
        format!("--token-file {}", file.display())
    };
    for (flags, code, cause) in [
        ("--zone Mars/Olympus", 2, "Mars/Olympus"),
        ("--flush-interval soon", 2, "not a duration"),
        ("--flush-interval 0s", 2, "flush interval"),
        ("--keep-minutes 1m", 2, "minutes"),
        ("--keep-days 3d", 2, "days"),
        ("--max-series 0", 2, "series limit"),
        ("--broker a/b", 2, "a/b"),
        ("--cluster a/b", 2, "a/b"),
        ("--listen 127.0.0.1:99999", 2, "--listen"),
        ("--listen 0.0.0.0:0", 2, "--no-auth"),
        (
            &format!("--listen {}", taken.local_addr().unwrap()),
            1,
            "cannot listen",
        ),
        (&format!("--token-file {}", missing.display()), 1, "token"),
        (&token_file("empty", "\n"), 2, "token"),
        (&token_file("lines", "one\ntwo\n"), 2, "token"),
        (
            &format!("--no-auth {}", token_file("good", "a-long-enough-secret")),
            2,
            "--no-auth",
        ),
    ] {
        let listen = if flags.contains("--listen") {
            ""
        } else {
            " --listen 0"
        };
        for db in [&missing, &existing] {
            assert_refused(
                &run(db, &words(&format!("serve {flags}{listen}"))),
                code,
                cause,
            );
        }
        assert!(!missing.exists(), "{flags}");
    }
    assert_refused(
        &run(&existing, &words("serve --listen 0 --zone Asia/Tokyo")),
        1,
        "UTC",
    );
    assert!(fs::read(&existing).unwrap() == before);
}

#[test]
fn a_second_server_is_refused_and_the_first_goes_on() {
    let (_folder, db) = place();
    let server = Server::start(&db, &[]);
    assert_refused(&run(&db, &words("serve --listen 0")), 1, "stats.redb");
    put(&server, 1, now());
}

#[test]
fn the_environment_stands_in_for_flags() {
    let (_folder, db) = place();
    let mut serve = command(&db, &["serve", "--cluster", "from-flag"]);
    serve.envs([
        ("BROKERSTATS_LISTEN", "127.0.0.1:0"),
        ("BROKERSTATS_ZONE", "Asia/Tokyo"),
        ("BROKERSTATS_BROKER", "broker-x"),
        ("BROKERSTATS_CLUSTER", "from-variable"),
        ("BROKERSTATS_NO_AUTH", "1"),
    ]);
    let server = Server::spawn(serve);
    put(&server, 1, now());
    let broker = &json(&db, &["brokers"])["brokers"][0];
    assert_eq!(
        [&broker["name"], &broker["cluster"]],
        ["broker-x", "from-flag"]
    );
    assert_eq!(json(&db, &["info"])["zone"], "Asia/Tokyo");
}

#[test]
fn a_token_from_the_environment_or_a_file_guards_the_api() {
    let (folder, db) = place();
    let file = folder.path().join("token");
    fs::write(&file, "\u{feff}the-secret-in-the-file\r\n").unwrap();
    let status = |server: &Server, name: &str, value: &str| {
        let request = agent().get(format!("{}/api/v1/stats", server.url));
        request
            .header(name, value)
            .call()
            .unwrap()
            .status()
            .as_u16()
    };
    for (flags, token) in [
        (vec![], "the-secret-in-the-variable"),
        (
            vec!["--token-file", file.to_str().unwrap()],
            "the-secret-in-the-file",
        ),
    ] {
        let mut serve = command(&db, &[words("serve --listen 0"), flags].concat());
        serve.env("BROKERSTATS_TOKEN", "the-secret-in-the-variable");
        let server = Server::spawn(serve);
        assert_eq!(server.get("/api/v1/stats").0, 401);
        assert_eq!(
            status(&server, "Authorization", &format!("Bearer {token}")),
            200
        );
    }
    assert_eq!(
        status(&Server::start(&db, &[]), "Host", "stats.example"),
        403
    );
}
