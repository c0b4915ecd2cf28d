//! A fault under a store that goes on running.

use std::time::Duration;

use super::contents::{BROKER, Change, Contents};
use super::crashes::assert_blames_the_disk;
use super::history::{self, NOW};
use super::survivor;
use super::sweep::{Trial, seeds, sweep};
use crate::error::{ErrorKind, Result};
use crate::query::Query;
use crate::storage::{Outcome, Receipt, Submission, WriteVerdict};
use crate::store::sampler::SampleKind;
use crate::store::{Broker, Status, Store};
use crate::testing::disk::{Fault, Random, SimulatedDisk};

const PATIENCE: Duration = Duration::from_secs(60);

struct Running {
    disk: SimulatedDisk,
    store: Store,
    broker: Broker,
    /// All that has been recorded or acknowledged.
    owed: Contents,
}

impl Running {
    /// A store with one commit of counts, whose writer is idle.
    fn start() -> Self {
        let disk = SimulatedDisk::new();
        let mut builder = Store::builder_in_memory().zone("UTC");
        builder.options.keep = history::options().keep;
        let builder = builder.clock(&history::clock());
        let store = builder.open_on(disk.access(&[])).unwrap();
        let mut running = Self {
            broker: store.broker(BROKER).unwrap(),
            owed: Contents::default(),
            disk,
            store,
        };
        running.put("orders", 1);
        running.store.flush(PATIENCE).unwrap();
        // The writer looks for upkeep after it has answered the first.
        running.store.flush(PATIENCE).unwrap();
        running
    }

    fn put(&mut self, topic: &str, messages: u64) {
        self.broker.put(topic, messages, 100);
        self.owe(&Change::default().put(topic, NOW, messages));
    }

    fn owe(&mut self, change: &Change) {
        self.owed = std::mem::take(&mut self.owed).with(change);
    }

    fn submit(&self, change: &Change) -> Result<WriteVerdict> {
        let receipt = Receipt {
            key: "request-1".to_owned(),
            digest: [1; 16],
            outcome: Outcome {
                accepted: 1,
                already_counted: 0,
            },
        };
        self.store.engine.submit(Submission {
            batch: change.batch(),
            receipt: Some(receipt),
            ..Submission::default()
        })
    }

    fn read(&self) -> Contents {
        self.store.engine.access.read(Contents::read).unwrap()
    }

    /// While the fault lasts: reads work if the disk reads, and a power cut would do no harm.
    fn assert_holds(&self, trial: &mut Trial, allowed: &[&Contents]) {
        let cut = survivor::read(&trial.cut_power(&self.disk), &[]).unwrap();
        assert_holds_one_of(&cut, allowed);
        if trial.fault != Fault::Dead {
            assert_holds_one_of(&self.read(), allowed);
        }
    }

    /// After a flush, memory, the file and what is durable of it all hold what is owed.
    fn assert_flushes(&self) {
        self.store.flush(PATIENCE).unwrap();
        let durable = survivor::read(&self.disk.synced(), &[]).unwrap();
        assert_holds_one_of(&durable, &[&self.owed]);
        assert_holds_one_of(&self.read(), &[&self.owed]);
        let in_memory = self.broker.baselines();
        let in_file = self.store.reader().baselines(&Query::default()).unwrap();
        assert_eq!(in_memory, in_file);
        assert_eq!(in_memory.put.now, self.owed.messages_put());
        let health = self.store.health();
        assert_eq!((health.status, health.pending_points), (Status::Ok, 0));
    }

    /// The ids that series have cached must still be theirs, and the next one must be free.
    fn assert_goes_on(mut self) {
        for topic in ["afterwards", "refunds", "orders"] {
            self.put(topic, 1_000);
        }
        self.assert_flushes();
        self.store.close(PATIENCE).unwrap();
    }
}

/// What has expired or been reclaimed is the store's to say; the rest must be exact.
#[track_caller]
fn assert_holds_one_of(found: &Contents, allowed: &[&Contents]) {
    let allowed: Vec<_> = (allowed.iter())
        .map(|contents| (*contents).clone().without(&found.expired).reclaimed())
        .collect();
    (found.clone().reclaimed()).assert_is_one_of(&allowed.iter().collect::<Vec<_>>());
}

#[test]
fn recorded_counts_land_exactly_once_whichever_step_of_their_flush_fails() {
    for seed in seeds() {
        sweep("a running flush", seed, |trial| {
            let mut running = Running::start();
            let before = running.owed.clone();
            running.put("orders", 1 + trial.random.below(1 << 30));
            running.put("refunds", 1 + trial.random.below(100));
            let outcome = trial.strike(&running.disk, || running.store.flush(PATIENCE));
            assert_blames_the_disk(&outcome, trial);
            let allowed = [&running.owed, &before];
            running.assert_holds(trial, &allowed[..1 + usize::from(outcome.is_err())]);
            if trial.was_struck() && matches!(trial.fault, Fault::ReadOnly | Fault::Dead) {
                running.put("meanwhile", 10);
                running.store.flush(PATIENCE).unwrap_err();
                assert_ne!(running.store.health().status, Status::Ok);
            }
            running.disk.clear_faults();
            running.assert_flushes();
            running.assert_goes_on();
        });
    }
}

#[test]
fn a_refused_submission_never_lands_and_a_doubtful_one_lands_once_when_retried() {
    for seed in seeds() {
        let change = history::traffic(&[1, 0], &mut Random::new(seed));
        let (mut refused, mut landed_in_doubt, mut lost_in_doubt) = (0, 0, 0);
        sweep("a running submission", seed, |trial| {
            let mut running = Running::start();
            let before = running.owed.clone();
            // These share the submission's commit.
            running.put("refunds", 20);
            running.store.engine.sample(SampleKind::Regular);
            let outcome = trial.strike(&running.disk, || running.submit(&change));
            let (without, with) = (running.owed.clone(), running.owed.clone().with(&change));
            let outcome = outcome.map_err(|error| error.kind());
            match outcome {
                Ok(WriteVerdict::Applied) => running.assert_holds(trial, &[&with]),
                Err(ErrorKind::Io) => running.assert_holds(trial, &[&before, &without]),
                Err(ErrorKind::OutcomeUnknown) => {
                    running.assert_holds(trial, &[&before, &without, &with]);
                }
                _ => panic!("{outcome:?}"),
            }
            running.disk.clear_faults();
            if matches!(outcome, Err(ErrorKind::Io)) {
                running.assert_flushes();
            }
            match (outcome, running.submit(&change).unwrap()) {
                (Ok(_), WriteVerdict::Repeated(Outcome { accepted: 1, .. })) => {}
                (Err(ErrorKind::Io), WriteVerdict::Applied) => refused += 1,
                (Err(ErrorKind::OutcomeUnknown), WriteVerdict::Applied) => lost_in_doubt += 1,
                (
                    Err(ErrorKind::OutcomeUnknown),
                    WriteVerdict::Repeated(Outcome { accepted: 1, .. }),
                ) => landed_in_doubt += 1,
                answers => panic!("{answers:?}"),
            }
            running.owe(&change);
            running.assert_flushes();
            running.assert_goes_on();
        });
        assert!(refused > 0 && landed_in_doubt > 0 && lost_in_doubt > 0);
    }
}

#[test]
fn upkeep_that_fails_at_any_step_changes_no_figure_and_is_finished_later() {
    for seed in seeds() {
        let late = history::traffic(&[20 * 24, 2, 1], &mut Random::new(seed));
        sweep("running upkeep", seed, |trial| {
            let mut running = Running::start();
            running.submit(&late).unwrap();
            running.owe(&late);
            let outcome = trial.strike(&running.disk, || running.store.engine.flush_and_seal());
            assert_blames_the_disk(&outcome, trial);
            running.assert_holds(trial, &[&running.owed]);
            running.disk.clear_faults();
            running.store.engine.flush_and_seal().unwrap();
            assert_ne!(running.read().expired, Contents::default().expired);
            running.assert_goes_on();
        });
    }
}
