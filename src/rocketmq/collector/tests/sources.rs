//! The collector beside other sources, and what health and coverage say of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::model::BrokerName;
use crate::storage::{Access, Outcome};
use crate::store::{Event, EventPosition, Operation, Store};
use crate::{SourceKind, Status};

pub(super) fn post_put(rig: &Rig, topic: &str, messages: u64, at: i64) -> Outcome {
    let event = Event {
        place: EventPosition::Line(1),
        broker: BrokerName::new("DefaultCluster", "broker-a").unwrap(),
        at_ms: Some(at * 1_000),
        operation: Operation::Put {
            topic: topic.into(),
            messages,
            bytes: 0,
        },
    };
    rig.store.engine.ingest_stream([Ok(event)], None).unwrap()
}

#[tokio::test]
async fn an_event_for_a_collected_broker_does_not_hide_its_outage() {
    let mut rig = Rig::watching(V5).await;
    rig.poll_at(NOON + MINUTE).await;
    rig.master.line().is_down = true;
    for _ in 0..5 {
        post_put(&rig, "elsewhere", 1, rig.now());
        rig.poll_at(rig.now() + MINUTE).await;
    }
    for stat in [PUT.counted, GET.counted] {
        for point in rig.minutes(stat, NOON + MINUTE, NOON + 6 * MINUTE) {
            assert_eq!(point.coverage.observed_seconds, 0, "{stat}");
            assert!(point.figure.caveat.is_some());
        }
    }
}

#[tokio::test]
async fn events_and_the_collector_count_a_topics_messages_once_in_either_order() {
    let mut rig = Rig::new(V5);
    rig.send_at("orders", 0, 500, NOON - HOUR);
    rig.send_at("orders", 0, 30, NOON - MINUTE);
    post_put(&rig, "orders", 500, NOON - HOUR);
    rig.round().await;
    assert_eq!(rig.puts(), 530);

    rig.send("orders", 0, 8);
    assert_eq!(post_put(&rig, "orders", 8, rig.now()).already_counted, 1);
    assert_eq!(
        post_put(&rig, "orders", 30, NOON - MINUTE).already_counted,
        1
    );
    assert_eq!(post_put(&rig, "elsewhere", 1, rig.now()).already_counted, 0);
    rig.poll().await;
    assert_eq!((rig.puts(), rig.sum(PUT.nums, "orders")), (539, 538));
}

#[tokio::test]
async fn a_new_broker_does_not_change_what_is_known_of_the_time_before_it() {
    let mut rig = Rig::watching(V5).await;
    rig.poll_at(MONDAY + DAY - 15).await;
    for _ in 0..8 {
        rig.poll().await;
    }
    let before = [MONDAY, MONDAY + DAY].map(|day| rig.day(day).coverage);
    let new = Node::start("broker-b", V5, rig.now() * 1_000);
    new.messages().set_queues("orders", 4);
    rig.names.list("broker-b", &[(0, new.address())]);
    rig.round().await;
    assert_eq!(
        [MONDAY, MONDAY + DAY].map(|day| rig.day(day).coverage),
        before
    );
}

#[tokio::test]
async fn lag_is_exact_on_a_day_that_was_backfilled() {
    let mut rig = Rig::new(V5);
    rig.send_at("orders", 0, 3_000, MONDAY + HOUR);
    rig.master.messages().commit("orders", "billing", 0, 312);
    rig.round().await;
    rig.poll().await;
    let top = rig.reader().top("GROUP_LAG", &Query::new()).unwrap();
    assert_eq!(
        (top.keys[0].figure.value, top.coverage.estimated_seconds),
        (Some(2_688), 0)
    );
}

#[tokio::test]
async fn with_a_long_interval_a_broker_is_reporting_between_polls_and_their_time_is_pending() {
    let mut rig = Rig::with(V5, |settings| settings.interval = span(10 * MINUTE));
    rig.round().await;
    rig.poll().await;
    let state = |minutes| {
        rig.clock.advance(span(minutes * MINUTE));
        let broker = rig.reader().brokers(&Query::new()).unwrap().remove(0);
        let minute = rig.minutes(PUT.nums, NOON + 15 * MINUTE, NOON + 16 * MINUTE)[0];
        (broker.reporting, minute.figure.caveat)
    };
    assert_eq!(state(9), (true, Some(Caveat::Pending)));
    assert_eq!(state(3), (false, Some(Caveat::Unknown)));
}

#[tokio::test]
async fn health_lists_what_cannot_be_reached_and_stays_ok() {
    let mut rig = Rig::new(V5);
    let blind_after_a_poll = async |rig: &mut Rig| {
        rig.poll().await;
        let health = rig.store.health();
        assert_eq!(
            (health.status, health.blind_sources as usize),
            (Status::Ok, health.blind.len())
        );
        Vec::from_iter(
            health
                .blind
                .into_iter()
                .map(|source| (source.kind, source.name)),
        )
    };
    rig.names.line().is_down = true;
    assert_eq!(
        blind_after_a_poll(&mut rig).await,
        [(SourceKind::NameServer, rig.names.address())]
    );
    assert!(
        rig.metrics()
            .contains("brokerstats_blind_sources{kind=\"name_server\"} 1")
    );
    rig.names.line().is_down = false;
    rig.master.line().is_down = true;
    assert_eq!(
        blind_after_a_poll(&mut rig).await,
        [(SourceKind::Broker, "DefaultCluster/broker-a".to_owned())]
    );
    rig.master.line().is_down = false;
    assert_eq!(blind_after_a_poll(&mut rig).await, []);
}

#[tokio::test]
async fn the_live_limit_does_not_fold_collected_keys_and_the_collectors_own_degrades_health() {
    let mut rig = Rig::new(V5);
    rig.store.close(AGES).unwrap();
    let builder = Store::builder_in_memory().clock(&rig.clock).max_series(10);
    rig.store = builder.open_on(Access::new(rig.disk.clone())).unwrap();
    rig.collector = Stepper::new(Arc::clone(&rig.store.engine), rig.settings.clone());
    let send_to_new_topics = |rig: &Rig, topics: std::ops::Range<u32>| {
        for topic in topics.map(|n| format!("t{n}")) {
            rig.master.messages().set_queues(&topic, 1);
            rig.send(&topic, 0, 1);
        }
    };
    rig.round().await;
    send_to_new_topics(&rig, 0..50);
    rig.poll().await;
    assert_eq!(
        (rig.series(PUT.nums).len(), rig.store.health().status),
        (50, Status::Ok)
    );
    rig.store.broker("host").unwrap().put("own", 1, 0);
    assert_eq!(rig.store.health().folded_records, 0);

    rig.store.engine.registry.least_collected.store(10, Relaxed);
    send_to_new_topics(&rig, 50..55);
    rig.poll().await;
    assert_eq!(rig.sum(PUT.nums, "__overflow__"), 5);
    assert!(rig.store.health().cause.unwrap().contains("--max-series"));
}

#[tokio::test]
async fn a_failing_broker_is_missed_only_while_a_collector_says_that_it_is_listed() {
    let mut rig = Rig::watching(V5).await;
    rig.poll().await;
    rig.master.line().is_down = true;
    rig.poll_at(NOON + 3 * DAY).await;
    let _host = rig.store.broker("host").unwrap();
    let is_last_minute_known = |hours| {
        rig.clock.advance(span(hours * HOUR));
        rig.store.flush(AGES).unwrap();
        rig.minutes(PUT.nums, rig.now() - MINUTE, rig.now())[0]
            .figure
            .caveat
            .is_none()
    };
    assert_eq!([12, 13].map(is_last_minute_known), [false, true]);
}
