//! The logs of two real brokers, each of which was restarted.

use super::*;
use crate::program::Server;

fn assert_real_figures(daily: &Value, top: &Value) {
    assert_eq!(daily["days"][0]["put"], REAL_TOTALS.0);
    assert_eq!(daily["days"][0]["get"], REAL_TOTALS.1);
    for (rank, (topic, sum)) in [("orders", 1_650), ("payments", 300), ("audit", 30)]
        .into_iter()
        .enumerate()
    {
        assert_eq!(top["keys"][rank]["key"], topic);
        assert_eq!(top["keys"][rank]["sum"], sum);
    }
}

fn assert_from_the_commands(site: &Site) {
    assert_real_figures(
        &program::json(&site.db, &["daily", "--from", DAY, "--to", DAY]),
        &program::json(
            &site.db,
            &["top", "TOPIC_PUT_NUMS", "--from", DAY, "--to", DAY],
        ),
    );
}

fn assert_over_http(server: &Server) {
    assert_real_figures(
        &server.json(&format!("/api/v1/daily?from={DAY}&to={DAY}")),
        &server.json(&format!(
            "/api/v1/top?stat=TOPIC_PUT_NUMS&from={DAY}&to={DAY}"
        )),
    );
}

#[test]
fn the_commands_give_the_true_figures_after_one_import_and_after_two() {
    for log in [LOG_4, LOG_5] {
        let site = Site::with(log);
        assert_from_the_commands(&site);
        assert!(site.import(&[log], &[]).contains(" 0 lines used"));
        assert_from_the_commands(&site);
    }
}

#[test]
fn the_server_gives_the_true_figures_before_and_after_it_is_killed() {
    for log in [LOG_4, LOG_5] {
        let site = Site::with(log);
        assert_over_http(&Server::start(&site.db, &[]));
        assert_from_the_commands(&site);
        assert_over_http(&Server::start(&site.db, &[]));
        site.import(&[log], &[]);
        assert_from_the_commands(&site);
    }
}

#[test]
fn the_summary_accounts_for_every_line_and_the_restart_is_not_observed() {
    let site = Site::new();
    let summary = site.import(&[LOG_4], &[]);
    for words in [
        "imported DefaultCluster/broker-a, broker id 0",
        "510 lines used, in 14 minutes from 2026-12-25T14:05:00+08:00 to 2026-12-25T14:20:00+08:00",
        "76 lines skipped: hour and day",
        "put 1981, get 3601",
    ] {
        assert!(summary.contains(words), "{summary}");
    }
    assert_eq!(LOG_4.lines().count(), 510 + 76);
    assert_eq!(site.day()["observed_seconds"], 14 * 60);
}

#[test]
fn a_dry_run_gives_the_same_summary_and_neither_creates_nor_changes_a_store() {
    let site = Site::new();
    let (head, _) = split(LOG_5, "14:19:00", "[TOPIC_PUT_NUMS]");
    for logs in [[head, head], [LOG_5, LOG_5]] {
        let before = site.bytes();
        let rehearsed = site.import(&logs, &["--dry-run"]);
        assert!(site.bytes() == before);
        let real = site.import(&logs, &[]);
        assert_eq!(
            rehearsed.split_once('\n').unwrap().1,
            real.split_once('\n').unwrap().1
        );
    }
}
