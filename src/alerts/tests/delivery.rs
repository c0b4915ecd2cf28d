//! What receivers are told, through kills, silences and failures.

use std::sync::Arc;

use super::rig::{Poll, Rig};
use super::world::DAY;
use crate::alerts::receivers::mock::{Mock, TOKEN};
use crate::alerts::receivers::{Receiver, ReceiverKind, ReceiverSettings, ReceiverUrl};
use crate::alerts::{Route, silence};
use crate::model::GroupStatus::{self, FallingBehind, Stalled};
use crate::model::alerts::{Language, Severity};
use crate::model::stats::PUT;
use crate::model::teams::Team;
use crate::query::Query;
use crate::store::tests::span;

const NOTHING: [&str; 0] = [];

fn is(status: GroupStatus) -> impl Fn(&mut Poll<'_, '_>) {
    move |poll| {
        poll.group(
            "orders@billing",
            status,
            if status == GroupStatus::Ok { 0 } else { 600 },
        )
    }
}

impl Rig {
    fn add_receiver(&mut self, kind: ReceiverKind, change: impl FnOnce(&mut Route)) -> Mock {
        let (mock, name, language) = (
            Mock::start(kind),
            format!("r{}", self.routes.len()),
            Language::English,
        );
        let url = ReceiverUrl::Inline(mock.url());
        let settings = ReceiverSettings {
            name: name.clone(),
            kind,
            url,
            secret_file: None,
            ca_file: None,
            language,
        };
        let receiver = Receiver::new(settings).unwrap();
        let mut route = Route {
            name,
            kind,
            language,
            receiver,
            teams: Vec::new(),
            severity: Severity::Warning,
            digest: None,
        };
        change(&mut route);
        self.routes.push(Arc::new(route));
        self.configure();
        mock
    }

    fn add_webhook(&mut self) -> Mock {
        self.add_receiver(ReceiverKind::Webhook, |_| {})
    }
}

/// Each alert that a webhook got, as `status rule`.
fn told(webhook: &Mock) -> Vec<String> {
    let bodies = webhook.accepted();
    let alerts = bodies
        .iter()
        .flat_map(|body| body["alerts"].as_array().unwrap());
    alerts
        .map(|it| format!("{} {}", it["status"], it["labels"]["alertname"]).replace('"', ""))
        .collect()
}

#[test]
fn a_kill_after_any_step_repeats_no_alert_and_drops_none() {
    let mut rig = Rig::new();
    let webhook = rig.add_webhook();
    for status in [[Stalled; 4], [GroupStatus::Ok; 4]].concat() {
        rig.fill(1, is(status));
        rig.kill();
        rig.alerter.evaluate().unwrap();
        rig.kill();
        rig.deliver();
        rig.kill();
    }
    assert_eq!(told(&webhook), ["firing stalled", "resolved stalled"]);
    assert_eq!(rig.raised(0), ["stalled orders@billing 2-7"]);
    let first = &webhook.accepted()[0]["alerts"][0];
    let labels = serde_json::json!({"alertname": "stalled", "severity": "critical", "cluster": "prod",
        "topic": "orders", "group": "billing", "team": "(unassigned)"});
    assert_eq!(first["labels"], labels);
    assert_eq!(
        first["generatorURL"],
        "http://stats.example/?page=group&name=billing&cluster=prod"
    );
    assert!(
        !rig.disk
            .bytes()
            .windows(TOKEN.len())
            .any(|it| it == TOKEN.as_bytes())
    );
}

#[test]
fn a_receiver_that_is_down_shows_in_health_delays_no_other_and_misses_nothing() {
    let mut rig = Rig::new();
    let (down, up) = (rig.add_webhook(), rig.add_webhook());
    down.fail();
    rig.run(3, is(Stalled));
    rig.run(4, is(GroupStatus::Ok));
    assert_eq!(told(&up), ["firing stalled", "resolved stalled"]);
    let health = rig.store.health();
    assert_eq!(
        (health.receivers[0].waiting, &health.receivers[1].error),
        (1, &None)
    );
    assert!(
        health.notes[0].starts_with("alert receiver r0: ") && health.cause.is_none(),
        "{health:?}"
    );

    rig.kill();
    down.recover();
    rig.run(3, is(GroupStatus::Ok));
    assert_eq!(told(&down), told(&up));
    assert_eq!(rig.store.health().notes, NOTHING);
}

#[test]
fn alerts_go_to_the_receivers_of_their_team_and_severity() {
    let mut rig = Rig::new();
    rig.store
        .set_teams([Team::new("payments").groups(["pay-*"])])
        .unwrap();
    let team = rig.add_receiver(ReceiverKind::Webhook, |it| {
        it.teams = vec!["payments".to_owned()]
    });
    let pager = rig.add_receiver(ReceiverKind::Webhook, |it| it.severity = Severity::Critical);
    rig.run(8, |poll| {
        is(Stalled)(poll);
        poll.group("orders@pay-1", FallingBehind, 900);
    });
    assert_eq!(
        [told(&team), told(&pager)],
        [["firing falling_behind"], ["firing stalled"]]
    );
    assert_eq!(
        rig.alerts(Query::new().team("payments"))[0].subject,
        "orders@pay-1"
    );
}

#[test]
fn a_storm_is_one_message_in_a_chat() {
    let mut rig = Rig::new();
    let chat = rig.add_receiver(ReceiverKind::Wecom, |_| {});
    rig.run(4, |poll| {
        (0..300).for_each(|n| poll.group(&format!("orders@g{n}"), Stalled, 600))
    });
    let texts = chat.texts();
    assert!(
        texts.len() == 1 && texts[0].contains("300") && texts[0].contains("page=alerts"),
        "{texts:?}"
    );
}

#[test]
fn alertmanager_hears_of_a_firing_alert_each_minute() {
    let mut rig = Rig::new();
    let manager = rig.add_receiver(ReceiverKind::Alertmanager, |_| {});
    rig.run(4, is(Stalled));
    rig.deliver();
    assert_eq!(manager.accepted().len(), 3);
    rig.run(6, is(GroupStatus::Ok));
    let ends = Vec::from_iter(
        manager
            .accepted()
            .iter()
            .map(|it| it[0]["endsAt"].is_string()),
    );
    assert_eq!(ends, [false, false, false, false, false, true]);
}

#[test]
fn a_silence_holds_a_start_back_until_it_runs_out_and_never_the_end_of_one_that_was_told() {
    let mut rig = Rig::new();
    let webhook = rig.add_webhook();
    silence(&rig.store, "refunds, bill*", span(12 * 60)).unwrap();
    rig.run(3, is(Stalled));
    rig.run(4, is(GroupStatus::Ok));
    rig.kill();
    rig.run(4, is(Stalled));
    assert_eq!(told(&webhook), NOTHING);
    assert!(rig.alerts(Query::new())[0].silenced_until.is_some());
    rig.run(1, is(Stalled));
    silence(&rig.store, "stalled", span(3_600)).unwrap();
    rig.run(4, is(GroupStatus::Ok));
    assert_eq!(told(&webhook), ["firing stalled", "resolved stalled"]);

    silence(&rig.store, "stalled", span(0)).unwrap();
    let entries = rig.store.reader().timeline(&Query::new()).unwrap().entries;
    let silences = entries.iter().filter(|it| it.subject.is_none());
    assert_eq!(
        Vec::from_iter(silences.map(|it| &it.message_zh)),
        [
            "已静默 refunds, bill*，时长 12 分钟。",
            "已静默 stalled，时长 1 小时。",
            "已解除对 stalled 的静默。"
        ]
    );
    assert_eq!(
        rig.store.reader().alerts(&Query::new()).unwrap().silences,
        []
    );
}

#[test]
fn a_disk_that_fails_is_told_of_although_nothing_can_be_stored() {
    let mut rig = Rig::new();
    let webhook = rig.add_webhook();
    rig.run(1, is(GroupStatus::Ok));
    rig.disk.fail_writes(true);
    rig.store.broker("host").unwrap().put("orders", 1, 1);
    assert!(rig.store.flush(span(60)).is_err());
    for _ in 0..2 {
        rig.pass(1);
        assert!(rig.alerter.evaluate().is_err());
        rig.deliver();
    }
    assert_eq!(told(&webhook), ["firing degraded"]);
    rig.disk.fail_writes(false);
    rig.pass(1);
    rig.store.flush(span(60)).unwrap();
    rig.run(4, is(GroupStatus::Ok));
    assert_eq!(told(&webhook), ["firing degraded", "resolved degraded"]);
    assert_eq!(rig.history(0, false).len(), 1);
}

#[test]
fn the_digest_comes_once_a_day_at_its_time() {
    let mut rig = Rig::new();
    let report = |poll: &mut Poll<'_, '_>| {
        let is_later = poll.minute >= 7 * DAY;
        poll.count(PUT.nums, "orders", if is_later { 3 } else { 2 });
        poll.count(PUT.nums, "refunds", if is_later { 1 } else { 3 });
        poll.count(PUT.nums, "logs", 5);
    };
    rig.fill(8 * DAY + 537, report);
    let chat = rig.add_receiver(ReceiverKind::Feishu, |it| it.digest = Some((9, 0)));
    rig.run(2, report);
    assert_eq!(chat.texts(), NOTHING);
    rig.run(2, report);
    rig.kill();
    rig.run(2, report);
    let [text] = &chat.texts()[..] else {
        panic!("{:?}", chat.texts())
    };
    let lines = [
        "Digest of 2024-03-11",
        "Put: 12,960, against 14,400 a week earlier (-10.0%)",
        "Rose: orders, from 2,880 to 4,320",
        "Fell: refunds, from 4,320 to 1,440",
        "Alerts firing: 0",
    ];
    assert!(
        lines.iter().all(|line| text.contains(line)) && !text.contains("logs"),
        "{text}"
    );
}

#[test]
fn a_silence_holds_back_what_was_queued_before_a_restart() {
    let mut rig = Rig::new();
    let webhook = rig.add_webhook();
    webhook.fail();
    rig.run(3, is(Stalled));
    silence(&rig.store, "billing", span(3_600)).unwrap();
    rig.kill();
    webhook.recover();
    rig.deliver();
    assert_eq!(told(&webhook), NOTHING);
    assert_eq!(rig.store.health().receivers[0].waiting, 0);
}

#[test]
fn a_new_configuration_ends_a_long_wait_and_tells_a_new_team_what_is_firing() {
    let mut rig = Rig::new();
    let limited = rig.add_webhook();
    limited.fail_with(429, Some(3_600), "");
    rig.run(3, is(Stalled));
    limited.recover();
    rig.run(3, is(Stalled));
    assert_eq!(told(&limited), NOTHING);
    rig.store
        .set_teams([Team::new("pay").groups(["billing"])])
        .unwrap();
    let team = rig.add_receiver(ReceiverKind::Webhook, |it| {
        it.teams = vec!["pay".to_owned()]
    });
    rig.run(1, is(Stalled));
    assert_eq!([told(&limited), told(&team)], [["firing stalled"]; 2]);
    assert_eq!(rig.alerts(Query::new())[0].team.as_deref(), Some("pay"));
}

/// An evaluation that is under way when the server stops can outlive the store.
#[test]
fn closing_the_store_raises_no_alert() {
    let mut rig = Rig::new();
    let webhook = rig.add_webhook();
    rig.run(2, |_| {});
    rig.store.close(span(60)).unwrap();
    for _ in 0..3 {
        rig.pass(1);
        rig.alerter.evaluate().unwrap();
        rig.deliver();
    }
    assert_eq!(told(&webhook), [""; 0]);
}
