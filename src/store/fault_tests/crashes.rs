//! A fault, and then a restart.

use super::contents::Contents;
use super::history::{self, commit, open, traffic};
use super::survivor::{self, assert_survives, survivors};
use super::sweep::{Trial, seeds, sweep};
use crate::error::{ErrorKind, Result};
use crate::storage::repair::{Meter, compact};
use crate::storage::{Level, MaintenanceOutcome, SealDelay, Snapshot, Writer};
use crate::testing::disk::{Random, SimulatedDisk, unsealed_frames};

/// An error must have a cause, and must not send an operator to the backups.
#[track_caller]
pub(super) fn assert_blames_the_disk<T>(outcome: &Result<T>, trial: &Trial) {
    if let Err(error) = outcome {
        assert!(trial.was_struck(), "{error}");
        assert_eq!(error.kind(), ErrorKind::Io, "{error}");
    }
}

/// Sweeps `write`, which takes a copy of `start` from `before` to `after`.
fn sweep_write(
    what: &str,
    seed: u64,
    start: &SimulatedDisk,
    [before, after]: [&Contents; 2],
    write: impl Fn(&mut Writer) -> Result<()>,
) {
    sweep(what, seed, |trial| {
        let disk = start.after_kill();
        let (mut writer, _) = open(&disk, &[]).unwrap();
        let outcome = trial.strike(&disk, || write(&mut writer));
        assert_blames_the_disk(&outcome, trial);
        match outcome {
            Ok(()) => assert_survives(&disk, &[], trial, &[after]),
            Err(_) => assert_survives(&disk, &[], trial, &[before, after]),
        }
    });
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Chore {
    Seal(Level),
    Expire(Level),
}

impl Chore {
    /// Rises when the chore is done, and at no other time.
    fn progress(self, snapshot: &Snapshot) -> Result<i64> {
        Ok(match self {
            Self::Seal(level) => -(unsealed_frames(snapshot, level)? as i64),
            Self::Expire(level) => snapshot.catalog.dropped(level).iter().count() as i64,
        })
    }
}

/// Sweeps the turn of upkeep in which `chore` is done for the time that `skipped` others precede.
fn sweep_upkeep(chore: Chore, skipped: usize) {
    for seed in seeds() {
        let (mut start, recorded) = history::unsealed(seed);
        let mut skipped = skipped;
        let [before, after] = loop {
            let disk = start.after_kill();
            let (mut writer, access) = open(&disk, &[]).unwrap();
            let look = || {
                let expired = access.read(Contents::read).unwrap().expired;
                let progress = access.read(|snapshot| chore.progress(snapshot)).unwrap();
                (progress, recorded.clone().without(&expired))
            };
            let before = look();
            let seal_delay = writer.run_maintenance(SealDelay::None).unwrap();
            assert_eq!(
                seal_delay,
                MaintenanceOutcome::Worked,
                "{chore:?} never fell due"
            );
            let after = look();
            if after.0 > before.0 {
                match skipped.checked_sub(1) {
                    Some(fewer) => skipped = fewer,
                    None => break [before.1, after.1],
                }
            }
            start = disk.after_kill();
        };
        assert_eq!(before == after, matches!(chore, Chore::Seal(_)));
        let run_maintenance =
            |writer: &mut Writer| writer.run_maintenance(SealDelay::None).map(drop);
        sweep_write(
            &format!("{chore:?}"),
            seed,
            &start,
            [&before, &after],
            run_maintenance,
        );
    }
}

#[test]
fn a_cut_creation_leaves_no_store_or_an_empty_one() {
    for seed in seeds() {
        sweep("creation", seed, |trial| {
            let disk = SimulatedDisk::new();
            let outcome = trial.strike(&disk, || open(&disk, &[]));
            assert_blames_the_disk(&outcome, trial);
            for disk in survivors(&disk, trial) {
                match survivor::read(&disk, &[]) {
                    Some(found) => found.assert_is_one_of(&[&Contents::default()]),
                    None => assert!(outcome.is_err(), "the new store is gone"),
                }
                survivor::assert_takes_writes(&disk, &[], Contents::default());
            }
        });
    }
}

#[test]
fn a_cut_flush_lands_whole_or_not_at_all() {
    for seed in seeds() {
        let (start, before) = history::unsealed(seed);
        // The cursor is as large as the file, which therefore has to grow.
        let change = traffic(&[100, 1, 0], &mut Random::new(!seed))
            .put("new-topic", history::NOW, 5)
            .cursor(3, vec![3; start.bytes().len()]);
        let after = before.clone().with(&change);
        let flush = |writer: &mut Writer| commit(writer, &change);
        sweep_write("flush", seed, &start, [&before, &after], flush);
    }
}

#[test]
fn a_cut_seal_of_minutes_changes_no_figure() {
    // The second hour of a day adds to totals that the first has made.
    sweep_upkeep(Chore::Seal(Level::Minute), 1);
}

#[test]
fn a_cut_seal_of_hours_changes_no_figure() {
    sweep_upkeep(Chore::Seal(Level::Hour), 1);
}

#[test]
fn a_cut_seal_of_days_changes_no_figure() {
    sweep_upkeep(Chore::Seal(Level::Day), 0);
}

#[test]
fn a_cut_expiry_never_leaves_deleted_time_looking_idle() {
    for level in Level::ALL {
        sweep_upkeep(Chore::Expire(level), 0);
    }
}

#[test]
fn a_cut_close_loses_nothing() {
    for seed in seeds() {
        let (start, held) = history::unsealed(seed);
        sweep_write("close", seed, &start, [&held, &held], Writer::close);
    }
}

#[test]
fn a_cut_repair_after_a_crash_loses_nothing() {
    for seed in seeds() {
        let (start, held) = history::unsealed(seed);
        sweep("repair", seed, |trial| {
            let disk = start.after_kill();
            let outcome = trial.strike(&disk, || open(&disk, &[]));
            assert_blames_the_disk(&outcome, trial);
            assert_survives(&disk, &[], trial, &[&held]);
        });
    }
}

#[test]
fn a_cut_compaction_loses_nothing() {
    for seed in seeds() {
        let (start, held) = history::wasteful(seed);
        sweep("compaction", seed, |trial| {
            let disk = start.after_kill();
            let (access, clock) = (disk.access(&[]), history::clock().into());
            let outcome = trial.strike(&disk, || compact(access, clock, &mut Meter::silent()));
            assert_blames_the_disk(&outcome, trial);
            if let Ok((before, after)) = outcome {
                assert!(after < before, "{before} bytes became {after}");
            }
            assert_survives(&disk, &[], trial, &[&held]);
        });
    }
}
