use std::fs;

use super::{assert_refused, place, recorded, succeeds, words};
use crate::program::{Server, json, run};

#[test]
fn the_demo_has_a_labelled_past_that_a_second_run_does_not_count_again() {
    let (_folder, db) = place();
    let server = Server::start(&db, &["--demo"]);
    let daily = server.json("/api/v1/daily?from=-8d&to=yesterday");
    let days = daily["days"].as_array().unwrap();
    let days_with =
        |field: &str, seconds: u64| days.iter().filter(|day| day[field] == seconds).count();
    assert!(days.len() >= 7 && days.iter().all(|day| day["put"].as_u64() > Some(0)));
    assert_eq!(days_with("estimated_seconds", 3 * 3_600), 1);
    assert_eq!(days_with("observed_seconds", 22 * 3_600), 1);

    let date = days[1]["date"].as_str().unwrap();
    let counted = json(
        &db,
        &words(&format!(
            "history TOPIC_PUT_NUMS --topics counted --from {date} --to {date}"
        )),
    );
    assert_eq!(counted["total"]["sum"], days[1]["put"]);
    assert!(succeeds(&db, "daily").contains('~'));
    assert!(run(&db, &["daily"]).err.contains("simulated"));
    drop(server);

    let server = Server::start(&db, &["--demo"]);
    assert_eq!(
        server.json(&format!("/api/v1/daily?from={date}&to={date}"))["days"][0],
        days[1]
    );
}

#[test]
fn the_demo_refuses_a_real_store() {
    let (_folder, db) = recorded();
    let before = fs::read(&db).unwrap();
    assert_refused(
        &run(&db, &words("serve --demo --listen 0")),
        1,
        "real statistics",
    );
    assert!(fs::read(&db).unwrap() == before);
}

#[cfg(unix)]
#[test]
fn the_demo_leaves_nothing_behind_and_ignores_the_usual_store() {
    let (folder, db) = place();
    let mut serve = std::process::Command::new(env!("CARGO_BIN_EXE_brokerstats"));
    serve
        .args(words("serve --demo --listen 0"))
        .current_dir(&folder)
        .env_clear();
    serve
        .env("TMPDIR", folder.path())
        .env("BROKERSTATS_DB", &db);
    let mut server = Server::spawn(serve);
    let files = || fs::read_dir(&folder).unwrap().count();
    assert_eq!((files(), db.exists()), (1, false));
    assert_eq!(super::stop(&mut server, "TERM"), Some(0));
    assert_eq!(files(), 0);
}
