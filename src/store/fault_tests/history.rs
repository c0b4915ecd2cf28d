//! A small store with a past, in which every kind of upkeep falls due.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::contents::{Change, Contents};
use crate::error::Result;
use crate::storage::{Access, Options, Writer};
use crate::testing::disk::{Migration, Random, SimulatedDisk};
use crate::time::{DAY, HOUR, MINUTE, ManualClock, Zone};

/// 2026-03-10 12:30 UTC.
pub(super) const NOW: i64 = 20_522 * DAY + 12 * HOUR + 30 * MINUTE;

pub(super) fn clock() -> ManualClock {
    ManualClock::new(UNIX_EPOCH + Duration::from_secs(NOW as u64))
}

/// The shortest limits there are.
pub(super) fn options() -> Options {
    Options {
        zone: Some(Zone::utc()),
        keep: [2 * HOUR, 2 * DAY, 2 * DAY].map(|limit| Some(Duration::from_secs(limit as u64))),
        ..Options::default()
    }
}

pub(super) fn open(disk: &SimulatedDisk, build: &[Migration]) -> Result<(Writer, Arc<Access>)> {
    let access = Arc::new(disk.access(build));
    let writer = Writer::open(Arc::clone(&access), &options(), clock().into())?;
    Ok((writer, access))
}

pub(super) fn commit(writer: &mut Writer, change: &Change) -> Result<()> {
    writer.commit(&change.batch(), &[]).map(drop)
}

/// Puts and readings in the first half of each hour that starts `hours_ago`.
pub(super) fn traffic(hours_ago: &[i64], random: &mut Random) -> Change {
    let mut change = Change::default();
    for ago in hours_ago {
        for _ in 0..2 {
            let at = NOW - NOW % HOUR - ago * HOUR + random.below(1_800) as i64;
            let topic = format!("topic-{}", random.below(5));
            let bits = random.below(40);
            change = change.put(&topic, at, 1 + random.below(1 << bits));
            change = change.gauge(&topic, at, random.below(1_000));
        }
    }
    change
}

/// A store in which nothing has been sealed, as a `kill -9` left it, and what it holds.
pub(super) fn unsealed(seed: u64) -> (SimulatedDisk, Contents) {
    let (disk, mut random) = (SimulatedDisk::new(), Random::new(seed));
    let (mut writer, _) = open(&disk, &[]).unwrap();
    let mut contents = Contents::default();
    // Last month, earlier this month, and today.
    let hours_ago: [&[i64]; 3] = [&[20 * 24 + 1, 20 * 24], &[72, 48, 24], &[3, 2, 1, 0]];
    for (name, hours_ago) in (0..).zip(hours_ago) {
        // Long enough for the table to have several pages.
        let cursor = vec![name; 2_000 + random.below(4_000) as usize];
        let change = traffic(hours_ago, &mut random).cursor(name, cursor);
        commit(&mut writer, &change).unwrap();
        contents = contents.with(&change);
    }
    (disk.after_kill(), contents)
}

/// A store with an hour to seal, nothing to expire and free pages in its midst, and what it holds.
pub(super) fn wasteful(seed: u64) -> (SimulatedDisk, Contents) {
    let (disk, mut random) = (SimulatedDisk::new(), Random::new(seed));
    let (mut writer, _) = open(&disk, &[]).unwrap();
    let mut contents = Contents::default();
    for cursor_bytes in [30_000, 10] {
        let change = traffic(&[1, 0], &mut random).cursor(0, vec![0; cursor_bytes]);
        commit(&mut writer, &change).unwrap();
        contents = contents.with(&change);
    }
    (disk.after_kill(), contents)
}
