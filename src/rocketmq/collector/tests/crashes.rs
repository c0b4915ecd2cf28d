//! Whatever fails, and wherever, each message is counted once.

use super::rig::BOOT_MS;
use super::*;
use crate::testing::disk::{Fault, Random};

/// Ten more messages are sent, served and committed.
fn traffic(rig: &Rig) -> u64 {
    rig.send("orders", 0, 10);
    let sent = rig.master.messages().acknowledged;
    rig.master.process().gets = sent;
    rig.master.messages().commit("orders", "billing", 0, sent);
    sent
}

fn counted(rig: &Rig) -> [u64; 3] {
    let (puts, gets) = rig.totals();
    [puts, gets, rig.sum(PUT.nums, "orders")]
}

async fn with_a_group() -> Rig {
    let mut rig = Rig::new(V5);
    rig.master.messages().commit("orders", "billing", 0, 0);
    rig.round().await;
    rig
}

#[tokio::test]
async fn a_kill_between_a_poll_and_its_commit_loses_and_repeats_nothing() {
    let mut rig = with_a_group().await;
    traffic(&rig);
    rig.poll().await;
    traffic(&rig);
    rig.disk.fail_writes(true);
    rig.poll().await;
    assert_eq!(rig.master.line().heard(code::TOPIC_OFFSETS), 3);
    rig.kill();
    assert_eq!(counted(&rig), [10; 3]);
    traffic(&rig);
    rig.poll().await;
    assert_eq!(counted(&rig), [30; 3]);
}

/// Has `fault` strike each step of a poll in turn, until one passes before it strikes.
async fn sweep(fault: Fault, then: impl Fn(&mut Rig)) {
    let mut rig = with_a_group().await;
    for step in 0.. {
        traffic(&rig);
        rig.clock.advance(rig.settings.interval);
        let faults = rig.disk.faults();
        rig.disk.fail_after(step, fault);
        rig.round().await;
        let has_struck = rig.disk.faults() > faults;
        then(&mut rig);
        let sent = traffic(&rig);
        rig.poll().await;
        assert_eq!(counted(&rig), [sent; 3], "{fault:?} at step {step}");
        if !has_struck {
            return assert!(step > 2, "a commit of {step} steps");
        }
    }
}

#[tokio::test]
async fn a_kill_at_any_step_of_a_commit_counts_everything_once() {
    sweep(Fault::Dead, Rig::kill).await;
}

#[tokio::test]
async fn a_commit_that_fails_at_any_step_is_made_up_by_the_next() {
    sweep(Fault::Refused, |rig| rig.disk.clear_faults()).await;
}

#[tokio::test]
async fn a_commit_that_lands_but_reports_failure_is_not_counted_again() {
    sweep(Fault::Misreported, |rig| rig.disk.clear_faults()).await;
}

#[tokio::test]
async fn a_failure_at_any_step_of_a_sweeps_commit_counts_deliveries_and_bytes_once() {
    for fault in [Fault::Dead, Fault::Misreported] {
        let mut rig = Rig::with(V5, |settings| settings.interval = span(HOUR));
        rig.commit("billing", 0, 0);
        rig.run(5).await;
        for (step, sent) in (0..).zip((10..).step_by(10)) {
            rig.put("orders", 0, 10, (BYTES, 0));
            rig.deliver("orders@billing", 10);
            rig.commit("billing", 0, sent);
            let faults = rig.disk.faults();
            rig.disk.fail_after(step, fault);
            rig.run(60).await;
            let has_struck = rig.disk.faults() > faults;
            rig.kill();
            rig.run(120).await;
            let sums = [
                (GET.nums, "orders@billing"),
                (GET.size, "orders@billing"),
                (PUT.size, "orders"),
            ]
            .map(|(stat, key)| rig.sum(stat, key));
            assert_eq!(
                sums,
                [sent, sent * 250, sent * 250],
                "{fault:?} at step {step}"
            );
            if !has_struck {
                assert!(step > 2, "a commit of {step} steps");
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_poll_that_fails_at_any_request_is_made_up_by_the_next() {
    let mut rig = with_a_group().await;
    for failing in [
        code::RUNTIME,
        code::TOPICS,
        code::TOPIC_OFFSETS,
        code::GROUP_OFFSETS,
    ] {
        for (busy_at, hangs_up_at) in [(Some(failing), None), (None, Some(failing)), (None, None)] {
            traffic(&rig);
            rig.master.process().busy_at = busy_at;
            rig.master.line().hangs_up_at = hangs_up_at;
            rig.poll().await;
        }
        let sent = rig.master.messages().acknowledged;
        assert_eq!(counted(&rig), [sent; 3], "request {failing}");
    }
}

#[tokio::test]
async fn random_sends_restarts_failovers_and_failed_polls_add_up_to_what_was_acknowledged() {
    for (seed, version) in [(1, V4), (2, V5), (3, V4), (4, V5)] {
        let (mut rig, mut random) = (Rig::new(version), Random::new(seed));
        let mut slave = rig.master.replica(BOOT_MS + 1);
        let list = |rig: &Rig, slave: &Node| {
            let nodes = [(0, rig.master.address()), (1, slave.address())];
            rig.names.list("broker-a", &nodes);
        };
        list(&rig, &slave);
        rig.round().await;
        let (mut sent, mut served) = ([0; 6], 0);
        for step in 0..50 {
            match random.below(8) {
                0 => rig.master.restart(rig.now() * 1_000),
                1 => slave.restart(rig.now() * 1_000),
                2 | 3 => std::mem::swap(&mut rig.master, &mut slave),
                4 => rig.kill(),
                _ => {}
            }
            list(&rig, &slave);
            // A restart loses the gets since the last good poll, so those are all polled below.
            for is_last in [false, true].into_iter().skip(random.below(2) as usize) {
                for _ in 0..random.below(4) {
                    let (topic, count) = (random.below(6) as usize, 1 + random.below(100));
                    let (name, queue) = (format!("topic-{topic}"), random.below(4) as usize);
                    rig.master.messages().set_queues(&name, 4);
                    rig.send(&name, queue, count);
                    [&rig.master, &slave][queue % 2].process().gets += count;
                    (sent[topic], served) = (sent[topic] + count, served + count);
                }
                let failing = [code::RUNTIME, code::TOPIC_OFFSETS, code::OFFSET_BY_TIME];
                let failing = failing[random.below(3) as usize];
                let (topic, hangs_up) = (random.below(6), random.below(2) == 0);
                rig.master.line().hangs_up_at = (!is_last && hangs_up).then_some(failing);
                rig.master.process().busy_topic = (!is_last).then(|| format!("topic-{topic}"));
                let pause = [15, 15, 15, 200, 9 * HOUR][random.below(5) as usize];
                rig.poll_at(rig.now() + pause).await;
            }
            let stored = [0, 1, 2, 3, 4, 5].map(|n| rig.sum(PUT.nums, &format!("topic-{n}")));
            let acknowledged = rig.master.messages().acknowledged;
            assert_eq!(
                (stored, rig.totals()),
                (sent, (acknowledged, served)),
                "seed {seed}, step {step}"
            );
        }
    }
}
