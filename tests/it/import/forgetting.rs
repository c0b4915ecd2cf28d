//! An import is listed, taken back and made again, with and without a running server.

use super::*;
use crate::program::Server;

const TOTAL: &str = "BROKER_PUT_NUMS";

impl Site {
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let arguments = Vec::from_iter(line.split(' '));
        let finished = program::command(&self.db, &arguments)
            .current_dir(self.folder.path())
            .output()
            .unwrap();
        assert!(finished.status.success(), "{line}: {finished:?}");
        String::from_utf8(finished.stdout).unwrap()
    }

    /// The file in which a forget says that it has saved what went.
    fn forget(&self, selection: &str) -> String {
        let said = self.run(&format!("forget {selection} --yes"));
        assert!(self.run("verify").starts_with("sound"));
        let (_, rest) = said.split_once("saved in ").unwrap();
        rest.split_once(';')
            .unwrap()
            .0
            .trim_matches('\'')
            .to_owned()
    }

    fn brokers(&self) -> usize {
        self.reader().info().unwrap().brokers as usize
    }
}

fn with_and_without_a_server(test: impl Fn(&Site)) {
    test(&Site::new());
    if cfg!(unix) {
        let site = Site::new();
        let server = Server::start(&site.db, &["--zone", "Asia/Shanghai"]);
        test(&site);
        assert_eq!(server.json("/health")["status"], "ok");
    }
}

#[test]
fn an_import_under_a_wrong_name_is_taken_back_and_made_again() {
    with_and_without_a_server(|site| {
        site.import(&[LOG_4], &["--broker", "wrong"]);
        let listed = program::json(&site.db, &["imports"])["imports"][0].take();
        let shown = [
            &listed["id"],
            &listed["broker"],
            &listed["from"],
            &listed["put"],
            &listed["get"],
        ];
        assert_eq!(
            serde_json::json!(shown),
            serde_json::json!([1, "wrong", "2026-12-25T14:05:00+08:00", 1_981, 3_601])
        );
        assert!(
            listed["files"][0]
                .as_str()
                .unwrap()
                .ends_with("stats.0.log")
        );

        let preview = site.run("forget --import 1");
        assert!(
            preview.starts_with("would forget from DefaultCluster/wrong, 2026-12-25 14:05"),
            "{preview}"
        );
        assert!(
            preview.contains("adding up to 1,981") && preview.contains("add --yes"),
            "{preview}"
        );
        assert_eq!(site.totals(), REAL_TOTALS);

        site.forget("--import 1");
        assert_eq!(site.brokers(), 0);
        assert!(site.run("imports").contains("stats.0.log (forgotten)"));
        site.import(&[LOG_4], &["--broker", "right"]);
        assert_eq!((site.totals(), site.brokers()), (REAL_TOTALS, 1));
    });
}

#[test]
fn whatever_is_forgotten_comes_back_once_from_the_log_or_from_the_copy() {
    for log in [LOG_4, LOG_5] {
        let site = Site::with(log);
        let whole = (site.everything(), site.day());
        for selection in [
            "--broker broker-a",
            "--stat puts",
            "--match *r*",
            // A gauge's reading is stored a minute after the counts of its line.
            "--from 2026-12-25T14:13",
            "--to 2026-12-25T14:15",
            "--stat GROUP_GET_FALL_SIZE --to 2026-12-25T14:15",
            "--from 2026-12-25T14:14:00+08:00 --to 2026-12-25T14:18:00+08:00",
        ] {
            for is_copy_first in [false, true] {
                let copy = site.forget(selection);
                assert_ne!(site.everything(), whole.0, "{selection}");
                if is_copy_first {
                    site.run(&format!("import {copy}"));
                }
                site.import(&[log, log], &[]);
                site.run(&format!("import {copy}"));
                assert_eq!(
                    (site.everything(), site.day()),
                    whole,
                    "{selection}, {is_copy_first}"
                );
            }
        }
    }
}

#[test]
fn a_total_comes_back_in_its_own_minutes_where_its_topics_have_others() {
    let totals = ["BROKER_PUT_NUMS", "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC"];
    let minute = |time, orders, all| {
        let totals = totals.map(|stat| line(time, stat, "DefaultCluster", all));
        put(time, "orders", orders) + &put(time, "clicks", 1) + &totals.concat()
    };
    let log = minute("10:01:00", 10, 8) + &minute("10:02:00", 0, 4) + &minute("10:03:00", 5, 6);
    let minutes = |site: &Site| {
        let query = || between("2026-12-25T10:00", "2026-12-25T10:05");
        totals.map(|stat| site.history(stat, query())["points"].take())
    };
    for copies in [1, 2] {
        let site = Site::with(&log);
        let whole = (minutes(&site), site.totals());
        assert_eq!(whole.0[0][1]["sum"], 4);
        for selection in ["--match orders", "--match orders --to 2026-12-25T10:01"] {
            site.forget(selection);
            assert_ne!(minutes(&site), whole.0);
            site.import(&vec![&log; copies], &[]);
            assert_eq!((minutes(&site), site.totals()), whole, "{selection}");
        }
    }
}

/// Three minutes in which `orders` has 10 of the broker's 11 puts.
fn log_with_totals() -> String {
    let minute = |time| {
        put(time, "orders", 10) + &put(time, "clicks", 1) + &line(time, TOTAL, "DefaultCluster", 11)
    };
    ["10:01:00", "10:02:00", "10:03:00"].map(minute).concat()
}

fn lifetime_puts(site: &Site) -> [Option<u64>; 2] {
    let sum = |stat| {
        let page = site.reader().series(stat, &brokerstats::Query::new());
        let keys = page.unwrap().series.into_iter();
        let old = keys.filter(|it| it.key != "later");
        old.map(|it| it.figure.value).sum()
    };
    ["TOPIC_PUT_NUMS", TOTAL].map(sum)
}

#[test]
fn a_total_stays_that_of_its_topics_when_only_part_of_a_log_comes_back() {
    let log = log_with_totals();
    let (first, second) = split(&log, "10:02:00", &format!("[{TOTAL}]"));
    let others = log
        .split_inclusive('\n')
        .filter(|it| !it.contains("orders"));
    let others = String::from_iter(others);
    for parts in [&[first, second][..], &[second, first], &[&others]] {
        let site = Site::with(&log);
        let copy = site.forget("--match orders");
        for part in parts {
            site.import(&[part], &[]);
        }
        site.run(&format!("import {copy}"));
        assert_eq!(lifetime_puts(&site), [Some(33); 2], "{parts:?}");
    }
}

#[test]
fn a_total_is_not_restored_twice_when_its_minutes_expire_during_the_import() {
    let old = log_with_totals().replace(DAY, "2026-12-01");
    let minutes = (0..16 * 96).map(|n| {
        let time = format!("{:02}:{:02}:00", n % 96 / 4, n % 4 * 15);
        put(&time, "later", 1).replace(DAY, &format!("2026-12-{:02}", 2 + n / 96))
    });
    let site = Site::with(&old);
    site.forget("--match orders");
    site.import(&[String::from_iter(minutes), old], &[]);
    assert_eq!(lifetime_puts(&site), [Some(33); 2]);
}

#[test]
fn an_import_that_shares_its_series_with_another_node_is_not_guessed_at() {
    let site = Site::with(LOG_4);
    site.import(&[LOG_4], &["--broker-id", "1", "--allow-identical"]);
    let refused = program::run(&site.db, &["forget", "--import", "2", "--yes"]);
    assert_eq!(refused.code, Some(1));
    assert!(
        refused
            .err
            .contains("--broker broker-a --from 2026-12-25T14:05:00+08:00"),
        "{refused:?}"
    );
    let names = std::fs::read_dir(site.folder.path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let mut names = Vec::from_iter(names);
    names.sort();
    assert_eq!(names, ["stats.0.log", "stats.redb"]);
}

#[test]
fn a_broker_is_renamed_as_the_manual_says() {
    with_and_without_a_server(|site| {
        site.import(&[LOG_5], &[]);
        let before = site.everything();
        site.run("forget --broker broker-a --yes --save a.jsonl");
        let said = site.run("import a.jsonl --broker east-1");
        assert!(
            said.starts_with("imported DefaultCluster/east-1, as import 2"),
            "{said}"
        );
        assert!(
            site.run("import a.jsonl --broker east-1")
                .starts_with("nothing to import")
        );
        assert_eq!((site.everything(), site.brokers()), (before, 1));
    });
}

#[test]
fn an_export_makes_a_new_store_in_its_zone_and_replaces_no_file_unasked() {
    let (site, new) = (Site::with(LOG_4), Site::new());
    let path = site.write("all.jsonl.gz", "precious");
    let refused = program::run(&site.db, &["export", &path]);
    assert!(
        refused.code == Some(1) && refused.err.contains("--force"),
        "{refused:?}"
    );
    site.run("export all.jsonl.gz --force");
    assert!(
        new.run(&format!("import {path} --dry-run"))
            .contains("is sound")
            && new.bytes().is_none()
    );
    let refused = program::run(&new.db, &["import", &path, "--log-zone", "UTC"]);
    assert!(
        refused.code == Some(2) && refused.err.contains("is for logs"),
        "{refused:?}"
    );
    new.run(&format!("import {path}"));
    assert_eq!(
        (new.everything(), new.day()),
        (site.everything(), site.day())
    );
}
