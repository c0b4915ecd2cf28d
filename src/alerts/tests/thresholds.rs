//! The rules that users write, which compare a stat with a threshold.

use super::rig::Rig;
use crate::model::alerts::rules::Rule;
use crate::model::stats::{GET, LAG, PUT};
use crate::model::teams::Team;
use crate::query::Query;
use crate::store::BrokerOptions;
use crate::store::tests::{MONDAY, time};

use super::rules::{KEY, change, healthy};

#[test]
fn a_threshold_waits_and_does_not_flap_at_its_edge() {
    let mut rig = Rig::new();
    let stat = Some("lag-seconds".to_owned());
    rig.rules = vec![Rule {
        stat,
        above: Some(120.0),
        wait: Some(120),
        ..change("late", "orders@*")
    }];
    rig.configure();
    for (minutes, age) in [
        (2, 500),
        (1, 0),
        (3, 121),
        (9, 115),
        (1, 125),
        (9, 119),
        (4, 20),
    ] {
        rig.run(minutes, |poll| {
            [KEY, "logs@x"]
                .iter()
                .for_each(|key| poll.gauge(LAG.seconds, key, age))
        });
        assert_eq!(
            rig.problems().is_empty(),
            !(115..=125).contains(&age),
            "at {age}"
        );
    }
    assert_eq!(rig.raised(0), ["late orders@billing 6-28"]);
    let message = &rig.alerts(Query::new().from(time(MONDAY)))[0].message;
    assert_eq!(
        message,
        "late: lag-seconds of orders@billing is 121, above 120."
    );
}

#[test]
fn a_counter_is_judged_per_second_and_is_never_too_low_in_unknown_time() {
    let mut rig = Rig::new();
    rig.rules = vec![
        Rule {
            stat: Some("gets".to_owned()),
            below: Some(1.0),
            ..change("few", "billing")
        },
        Rule {
            is_off: true,
            ..change("blind", "*")
        },
    ];
    rig.configure();
    rig.run(3, |poll| poll.count(GET.nums, KEY, 120));
    let brokers = std::mem::take(&mut rig.brokers);
    rig.run(10, |_| {});
    rig.brokers = brokers;
    rig.run(2, |poll| poll.count(GET.nums, KEY, 30));
    assert_eq!(rig.raised(0), ["few orders@billing 14-"]);
    assert_eq!(
        rig.alerts(Query::new())[0].message,
        "few: gets of orders@billing is 0.50/s, below 1/s."
    );
}

#[test]
fn a_rule_on_a_stat_that_does_not_exist_is_a_problem_and_no_alert() {
    let mut rig = Rig::new();
    let rule = |name: &str, stat: &str| Rule {
        name: name.to_owned(),
        stat: Some(stat.to_owned()),
        above: Some(1e9),
        ..Rule::default()
    };
    rig.rules = vec![rule("late", "lag-secnods"), rule("deep", "POOL")];
    rig.configure();
    rig.run(3, healthy);
    assert_eq!(rig.problems(), ["unknown_stat late", "unknown_stat deep"]);
    rig.run(1, |poll| poll.gauge("POOL", "workers", 1));
    assert_eq!(rig.problems(), ["unknown_stat late"]);
    let status = rig.store.reader().status(&Query::new()).unwrap();
    let message = &status.problems[0].message;
    assert!(message.starts_with("The rule `late` does nothing: there is no stat `lag-secnods`; did you mean `lag-seconds`"), "{message}");
    assert_eq!(rig.alerts(Query::new()), []);
}

#[test]
fn a_histogram_is_judged_by_a_percentile_of_its_brokers_together() {
    let mut rig = Rig::new();
    let rule = |name, of| Rule {
        stat: Some("SEND".to_owned()),
        above: Some(50.0),
        of,
        ..change(name, "*")
    };
    rig.rules = vec![
        rule("tail", None),
        rule("median", Some(crate::model::histogram::Quantile::P50)),
    ];
    rig.configure();
    let options = crate::store::BrokerOptions::new().cluster("hosts");
    let hosts = ["x", "y"].map(|name| rig.store.broker_with(name, options.clone()).unwrap());
    for slow in [0, 1, 5, 5, 0, 0, 0, 0] {
        (0..100).for_each(|_| hosts[0].observe("SEND", "orders", 10));
        (0..slow).for_each(|_| hosts[1].observe("SEND", "orders", 60));
        rig.run(1, |_| {});
    }
    let alerts = rig.alerts(Query::new().from(time(MONDAY)));
    let told = alerts.iter().map(|it| (&*it.message, it.until.is_some()));
    assert_eq!(
        Vec::from_iter(told),
        [("tail: SEND p99 of orders is 60, above 50.", true)]
    );
}

#[test]
fn an_alert_on_a_topic_goes_to_a_groups_team_only_if_it_holds_that_groups_failures() {
    let mut rig = Rig::new();
    rig.brokers = vec!["a", "mqtt"];
    let generic = BrokerOptions::generic().cluster("prod");
    drop(rig.store.broker_with("mqtt", generic).unwrap());
    (rig.store)
        .set_teams([Team::new("pay").groups(["billing"])])
        .unwrap();
    rig.rules = vec![Rule {
        stat: Some(PUT.nums.to_owned()),
        above: Some(1.0),
        ..change("busy", "%*")
    }];
    rig.configure();
    rig.run(5, |poll| match poll.broker.name() {
        "mqtt" => poll.count(PUT.nums, "%DLQ%billing", 600),
        _ => {
            poll.count(GET.nums, KEY, 600);
            poll.count(PUT.nums, "%RETRY%billing", 600);
            // A POP group's retries of the topic `orders`.
            poll.count(PUT.nums, "%RETRY%billing_orders", 600);
        }
    });
    let alerts = rig.alerts(Query::new());
    let mut teams = Vec::from_iter(alerts.iter().map(|it| (&*it.subject, it.team.as_deref())));
    teams.sort_unstable();
    assert_eq!(
        teams,
        [
            ("%DLQ%billing", Some("(unassigned)")),
            ("%RETRY%billing", Some("pay")),
            ("%RETRY%billing_orders", Some("pay")),
        ]
    );
}
