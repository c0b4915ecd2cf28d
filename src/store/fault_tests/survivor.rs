//! What must be true of a file after any fault.

use super::contents::{Change, Contents};
use super::history::{self, NOW};
use super::sweep::Trial;
use crate::storage::Found;
use crate::storage::repair::Meter;
use crate::testing::disk::{Fault, Migration, SimulatedDisk};

/// The disks that a restart might find, were the process or the machine to stop now.
pub(super) fn survivors(disk: &SimulatedDisk, trial: &mut Trial) -> Vec<SimulatedDisk> {
    let mut disks = vec![disk.after_kill(), trial.cut_power(disk)];
    if trial.fault == Fault::Dead {
        disks.extend([disk.synced(), trial.cut_power(disk), trial.cut_power(disk)]);
    }
    let mut seen = Vec::new();
    disks.retain(|disk| {
        let bytes = disk.bytes();
        let is_new = !seen.contains(&bytes);
        seen.push(bytes);
        is_new
    });
    disks
}

/// What a reader of `build` finds, if there is a store. It must verify, and no byte may change.
pub(super) fn read(disk: &SimulatedDisk, build: &[Migration]) -> Option<Contents> {
    let bytes = disk.bytes();
    let found = disk.access(build).look(|snapshot| {
        Ok((
            snapshot.verify(&mut Meter::silent())?,
            Contents::read(snapshot)?,
        ))
    });
    assert!(disk.bytes() == bytes, "a reader changed the file");
    let Found::Store { answer, .. } = found.unwrap() else {
        return None;
    };
    let (verification, contents) = answer;
    assert!(verification.is_sound(), "{verification:?}");
    Some(contents)
}

/// A writer finds what the reader did, and durably adds to it.
pub(super) fn assert_takes_writes(disk: &SimulatedDisk, build: &[Migration], held: Contents) {
    let (mut writer, _) = history::open(disk, build).unwrap();
    let change = Change::default().put("afterwards", NOW, 7);
    history::commit(&mut writer, &change).unwrap();
    let durable = disk.synced().access(build).read(Contents::read).unwrap();
    durable.assert_is_one_of(&[&held.with(&change)]);
}

/// Every survivor opens, holds one of `allowed`, and takes new writes.
pub(super) fn assert_survives(
    disk: &SimulatedDisk,
    build: &[Migration],
    trial: &mut Trial,
    allowed: &[&Contents],
) {
    for disk in survivors(disk, trial) {
        let found = read(&disk, build).expect("the store is gone");
        found.assert_is_one_of(allowed);
        assert_takes_writes(&disk, build, found);
    }
}
