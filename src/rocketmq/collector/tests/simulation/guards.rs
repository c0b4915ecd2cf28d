//! A case for each of the collector's checks that the default seeds do not need. So a check that is
//! taken out fails `cargo test`, and not only a long run.

use super::super::super::decide::{Subject, TaskLimits};
use super::*;
use crate::model::{Quality, Source};
use crate::testing::cluster::Windows;

/// A calm cluster, a second after a poll. Its master's windows have been read.
struct Case {
    random: Random,
    cluster: Cluster,
    driver: Driver,
}

impl Case {
    fn new() -> Self {
        Self::drawn(1)
    }

    fn drawn(seed: u64) -> Self {
        Self::starting_at(NOON * 1_000, seed)
    }

    fn starting_at(start_ms: i64, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let mut cluster = Cluster::new(&mut random, start_ms);
        cluster.version = V5;
        let mut driver = Driver::new(&mut random, &cluster);
        (driver.interval, driver.limits) = (span(15), TaskLimits::default());
        let mut case = Self {
            random,
            cluster,
            driver,
        };
        case.run(121_000);
        case
    }

    fn run(&mut self, ms: i64) {
        let end_ms = self.cluster.now_ms + ms;
        self.driver.run_until(&mut self.cluster, end_ms);
    }

    /// Makes the master tick so long before its uptime suggests.
    fn tick_early(&mut self, ms: i64) {
        let master = &mut self.cluster.nodes[0];
        master.windows = Windows::new(master.boot_ms - ms);
    }

    /// Stops so long before the tick of a sweep.
    fn run_until_sweep_is(&mut self, ahead_ms: i64) {
        let mut covered = self.driver.covered.iter();
        let last = covered.rfind(|it| it.0 == Source::PutBytes).unwrap();
        self.run(last.2.end + 120_000 - ahead_ms - self.cluster.now_ms);
    }

    fn begin(&mut self, trouble: Trouble) {
        trouble.begin(&mut self.random, &mut self.cluster, &mut self.driver);
    }

    fn end(&mut self, trouble: Trouble) {
        trouble.end(&mut self.random, &mut self.cluster, &mut self.driver);
    }

    fn happen(&mut self, trouble: Trouble) {
        self.begin(trouble);
        self.end(trouble);
    }

    fn put(&mut self, queue: usize, count: u64) {
        let send = Send {
            count,
            at_ms: self.cluster.broker_ms(),
            bytes_each: 100,
            tag: 0,
        };
        self.cluster.store("orders", queue, send);
    }

    fn put_and_deliver(&mut self, count: u64) {
        self.put(0, count);
        self.cluster.deliver(0, 0, u64::MAX);
        self.cluster.commit(0);
    }

    fn counted(&self, subject: Subject) -> u64 {
        let counts = self.driver.counts.iter();
        let own = counts.filter(|it| it.subject == subject);
        own.map(|it| it.tally.amount).sum()
    }

    fn is_estimated(&self, source: Source, at_ms: i64) -> bool {
        let mut covered = self.driver.covered.iter();
        covered.any(|it| (it.0, it.1) == (source, Quality::Estimated) && it.2.contains(&at_ms))
    }

    fn puts(mut self) -> u64 {
        self.run(SETTLE_MS);
        self.counted(Subject::Puts("orders".into()))
    }

    fn deliveries(mut self) -> u64 {
        self.run(SETTLE_MS);
        self.counted(Subject::Gets("orders@plain".into()))
    }
}

#[test]
fn seeds_that_need_a_check_which_the_first_ones_do_not() {
    for (seed, check) in [
        (292, "a queue that fell, or was written over, is searched"),
        (403, "an offset past the end of its queue is no evidence"),
        (733, "puts may be hidden while the log is being indexed"),
        (811, "messages that expired were not delivered"),
        (1_064, "a changed list of topics makes every rise suspect"),
        (1_587, "the get counter caps the estimates"),
        (2_183, "the puts of a queue that returns have no known time"),
    ] {
        assert_eq!(simulate(seed), Ok(()), "{check}");
    }
}

#[test]
fn a_new_masters_put_counter_does_not_vouch_for_the_old_masters_offsets() {
    let mut case = Case::new();
    case.put(0, 20);
    case.run(15_000);
    case.cluster.nodes[1].puts = 50_000;
    case.happen(Trouble::LossyFailover);
    case.put(0, 30);
    assert_eq!(case.puts(), 50);
}

#[test]
fn a_queue_that_falls_under_the_same_process_counts_its_new_messages_at_once() {
    let mut case = Case::new();
    let from_ms = case.cluster.broker_ms();
    case.put(0, 20);
    case.run(15_000);
    case.cluster.messages.queue("orders", 0).truncate(from_ms);
    case.put(0, 5);
    case.run(15_000);
    assert_eq!(case.counted(Subject::Puts("orders".into())), 25);
}

#[test]
fn a_topic_that_is_deleted_during_a_poll_is_not_counted_again() {
    let delays = (0..800).step_by(40);
    for (counted, delay_ms) in delays.flat_map(|ms| [(1, ms), (20, ms)]) {
        let mut case = Case::new();
        case.cluster.messages.set_queues("orders", 3);
        case.put(2, counted);
        case.run(15_000);
        case.happen(Trouble::MasterRestart);
        case.put(2, 3);
        case.run(14_000 + delay_ms);
        case.begin(Trouble::TopicRecreated);
        let puts = case.puts();
        assert!(
            [counted, counted + 3].contains(&puts),
            "{puts} after {delay_ms} ms"
        );
    }
}

#[test]
fn a_queue_that_is_hidden_for_one_search_is_not_counted_again() {
    let delays = (0..1_000).step_by(20);
    for (seed, delay_ms) in delays.flat_map(|ms| [(2, ms), (3, ms), (4, ms)]) {
        let mut case = Case::drawn(seed);
        case.put(0, 20);
        case.run(15_000);
        case.cluster.messages.version += 1;
        case.put(0, 3);
        case.run(14_000 + delay_ms);
        case.cluster.messages.queue("orders", 0).indexed = Some(0);
        case.run(20);
        case.cluster.messages.queue("orders", 0).indexed = None;
        assert_eq!(case.puts(), 23, "after {delay_ms} ms");
    }
}

#[test]
fn no_window_is_read_by_an_uptime_that_arrived_slowly() {
    for seed in 0..20 {
        let mut case = Case::drawn(seed);
        case.tick_early(6_500);
        case.run_until_sweep_is(25_000);
        (case.driver.interval, case.driver.slow_percent) = (span(HOUR), 100);
        case.happen(Trouble::CollectorRestart);
        case.run(5_200);
        case.driver.slow_percent = 0;
        case.run(17_000);
        case.put(0, 1);
        case.run(SETTLE_MS);
        let counts = case.driver.counts.iter();
        assert!(counts.map(|it| it.tally.calls).sum::<u64>() <= 1, "{seed}");
    }
}

#[test]
fn a_late_sweep_does_not_estimate_what_the_next_window_holds() {
    for seed in 0..20 {
        let mut case = Case::drawn(seed);
        case.tick_early(0);
        case.run_until_sweep_is(1_500);
        case.driver.slow_percent = 100;
        case.run(1_600);
        case.put_and_deliver(20);
        case.driver.slow_percent = 0;
        assert_eq!(case.deliveries(), 20, "{seed}");
    }
}

#[test]
fn a_broker_that_always_answers_slowly_gets_estimates() {
    let mut case = Case::new();
    case.tick_early(0);
    case.run_until_sweep_is(30_000);
    case.put_and_deliver(20);
    case.driver.slow_percent = 100;
    case.run(SETTLE_MS);
    assert_eq!(case.deliveries(), 20);
}

#[test]
fn another_clusters_offsets_are_not_deliveries() {
    let mut case = Case::new();
    case.happen(Trouble::OtherCluster);
    assert_eq!(case.deliveries(), 0);
}

#[test]
fn an_estimate_does_not_start_from_an_impossible_offset() {
    let mut case = Case::new();
    case.begin(Trouble::WildCommit);
    case.run(70_000);
    case.begin(Trouble::CollectorRestart);
    case.end(Trouble::WildCommit);
    case.put_and_deliver(40);
    case.run(150_000);
    case.end(Trouble::CollectorRestart);
    assert_eq!(case.deliveries(), 40);
}

#[test]
fn an_estimate_waits_until_the_queues_have_been_rebuilt() {
    let mut case = Case::new();
    case.begin(Trouble::CollectorRestart);
    case.run(20_000);
    case.put_and_deliver(40);
    case.run(150_000);
    case.begin(Trouble::Rebuild);
    case.end(Trouble::CollectorRestart);
    case.run(90_000);
    case.end(Trouble::Rebuild);
    assert_eq!(case.deliveries(), 40);
}

#[test]
fn a_search_that_can_be_out_by_a_message_is_an_estimate() {
    let mut case = Case::new();
    case.cluster.version = V4;
    case.run(11_000);
    case.put(0, 20);
    case.run(1_000);
    let from_ms = case.cluster.broker_ms();
    case.put(0, 5);
    case.run(15_000);
    case.cluster.messages.queue("orders", 0).truncate(from_ms);
    // A search of 4.9 gives the nearest message, which can be the last one that was counted.
    let put_ms = case.cluster.now_ms;
    case.put(0, 3);
    case.run(15_000);
    assert!(case.is_estimated(Source::QueueOffsets, put_ms));
}

#[test]
fn gets_that_are_split_at_a_missed_midnight_are_an_estimate() {
    let midnight_ms = (MONDAY + DAY) * 1_000;
    let mut case = Case::starting_at(midnight_ms - 135_000, 1);
    case.begin(Trouble::CollectorRestart);
    case.put_and_deliver(20);
    case.run(20_000);
    case.end(Trouble::CollectorRestart);
    case.run(5_000);
    assert!(case.is_estimated(Source::GetCounter, midnight_ms));
}

#[test]
fn a_new_masters_window_does_not_follow_on_from_the_old_masters() {
    for seed in 0..20 {
        let mut case = Case::drawn(seed);
        case.run_until_sweep_is(40_000);
        case.put_and_deliver(20);
        case.happen(Trouble::Failover);
        assert_eq!(case.deliveries(), 20, "{seed}");
    }
}

#[test]
fn puts_get_their_true_time_once_the_collectors_clock_has_been_put_right() {
    let mut cases = (0..).map(Case::drawn);
    let mut case = cases.find(|it| it.cluster.skew_ms == 0).unwrap();
    case.driver = Driver::new(&mut case.random, &case.cluster);
    (case.driver.interval, case.driver.clock_error_ms) = (span(15), -400_000);
    case.run(60_000);
    case.driver.clock_error_ms = 0;
    case.run(60_000);
    let put_ms = case.cluster.now_ms;
    case.put(0, 20);
    case.run(15_000);
    let counted = case.driver.counts.iter().find(|it| it.tally.amount == 20);
    assert!(counted.unwrap().ms.contains(&put_ms), "{counted:?}");
}
