//! The collector's cursors in the committed file of format 1. Its addresses are only compared.

use super::super::position::{Head, Offset, Offsets, Position, Process, Since, Topic};
use super::HOUR;
use crate::model::BrokerName;
use crate::storage::format_1::{Fixture, SATURDAY, SUNDAY};

const FIRST_POLL_MS: i64 = (SATURDAY + 12 * HOUR) * 1_000;
const LAST_POLL_MS: i64 = FIRST_POLL_MS + 300_000;

fn offsets(queues: &[(u64, Option<i64>)]) -> Offsets {
    let queues = queues.iter().map(|&(offset, vanished_ms)| Offset {
        offset,
        vanished_ms,
    });
    Offsets((0..).zip(queues).collect())
}

#[test]
fn every_kind_of_cursor_has_the_values_of_the_last_poll() {
    let (fixture, broker) = (
        Fixture::unpack(),
        BrokerName::new("DefaultCluster", "broker-a").unwrap(),
    );
    let position = fixture
        .access()
        .read(|snapshot| Position::load(snapshot, &broker))
        .unwrap();
    let head = Head {
        collected_by: "127.0.0.1:36627".to_owned(),
        first_ms: Some(FIRST_POLL_MS),
        topics_ms: Some(LAST_POLL_MS),
        groups_ms: Some(LAST_POLL_MS),
    };
    assert_eq!(position.head, head);
    let master = Process {
        boot_ms: Some(SUNDAY * 1_000),
        gets: 125,
        read_ms: LAST_POLL_MS,
    };
    assert_eq!(position.processes[&position.nodes[&0].address], master);
    assert_eq!(position.nodes[&1].boot_ms, Some(FIRST_POLL_MS + 60_000));
    let orders = Topic {
        behind: None,
        queues: offsets(&[(800, None), (300, Some(LAST_POLL_MS))]),
    };
    assert_eq!(position.topics["orders"], orders);
    let unread = Since {
        at_ms: FIRST_POLL_MS + 15_000,
        is_backfill: false,
    };
    assert_eq!(position.topics["stuck"].behind, Some(unread));
    assert_eq!(position.groups["orders@billing"], offsets(&[(125, None)]));
}
