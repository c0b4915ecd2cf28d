//! The sweeps prove only as much as the disk misbehaves.

use std::collections::BTreeSet;
use std::ops::Bound::Unbounded;

use super::medium::SECTOR;
use super::*;

const LEN: usize = 4 * SECTOR;

/// A file of synced ones.
fn file() -> (SimulatedDisk, Box<dyn StorageBackend>) {
    let disk = SimulatedDisk::new();
    let file = disk.create().unwrap();
    file.write(0, &[1; LEN]).unwrap();
    file.sync_data().unwrap();
    (disk, file)
}

#[test]
fn a_power_cut_drops_reorders_and_tears_only_what_was_not_synced() {
    let (disk, file) = file();
    file.write(0, &[2; 2 * SECTOR]).unwrap();
    file.write(2 * SECTOR as u64, &[3; SECTOR]).unwrap();
    file.set_len(5 * SECTOR as u64).unwrap();
    let mut random = Random::new(0);
    let outcomes: BTreeSet<Vec<u8>> = (0..1_000)
        .map(|_| disk.after_power_cut(&mut random).bytes())
        .map(|bytes| bytes.into_iter().step_by(SECTOR).collect())
        .collect();
    assert_eq!(outcomes.len(), 16, "three sectors and the length");
    assert!(outcomes.iter().all(|sectors| sectors[3] == 1));
    assert_eq!(disk.synced().bytes(), [1; LEN]);
    assert_eq!(disk.after_kill().bytes(), disk.bytes());
}

#[test]
fn each_fault_strikes_its_step_in_its_own_way() {
    for (fault, written, writes_later, reads_later) in [
        (Fault::Refused, 0, true, true),
        (Fault::Misreported, LEN, true, true),
        (Fault::Abandoned, LEN / 2, true, true),
        (Fault::ReadOnly, 0, false, true),
        (Fault::Dead, 0, false, false),
    ] {
        let (disk, file) = file();
        let before = disk.steps();
        disk.fail_after(1, fault);
        file.len().unwrap();
        file.write(0, &[2; LEN]).unwrap_err();
        assert_eq!((disk.steps() - before, disk.faults()), (2, 1));
        let twos = disk.bytes().iter().filter(|byte| **byte == 2).count();
        let found = (twos, file.sync_data().is_ok(), file.len().is_ok());
        assert_eq!(found, (written, writes_later, reads_later), "{fault:?}");
        disk.clear_faults();
        file.sync_data().unwrap();
    }
}

#[test]
fn what_a_sync_abandoned_reads_back_but_never_becomes_durable() {
    let (disk, file) = file();
    file.write(0, &[2; LEN]).unwrap();
    disk.fail_after(0, Fault::Abandoned);
    file.sync_data().unwrap_err();
    file.sync_data().unwrap();
    assert_eq!(disk.bytes(), [2; LEN]);
    assert_eq!(disk.synced().bytes(), [1; LEN]);
}

#[test]
fn a_full_disk_takes_only_overwrites() {
    let (disk, file) = file();
    file.set_len(8_192).unwrap();
    disk.set_capacity(Some(0));
    file.write(0, &[2; LEN]).unwrap();
    file.write(4_096, &[2]).unwrap_err();
    file.set_len(8_193).unwrap_err();
    disk.set_capacity(None);
    file.write(4_096, &[2]).unwrap();
    disk.fail_writes(true);
    file.write(0, &[3]).unwrap_err();
}

#[test]
fn a_stall_holds_writes_and_lets_reads_pass() {
    let (disk, file) = file();
    disk.stall(true);
    std::thread::scope(|scope| {
        scope.spawn(|| file.write(0, &[2]).unwrap());
        disk.wait_until_stalled();
        let mut first = [0];
        file.read(0, &mut first).unwrap();
        disk.stall(false);
        assert_eq!(first, [1]);
    });
    assert_eq!(disk.bytes()[0], 2);
}

#[test]
fn a_lock_keeps_others_out_until_its_file_is_dropped() {
    let (disk, file) = file();
    let other = disk.open().unwrap();
    assert!(file.try_lock_range(Unbounded, Unbounded).unwrap());
    assert!(!other.try_lock_shared_range(Unbounded, Unbounded).unwrap());
    drop(file);
    assert!(other.try_lock_shared_range(Unbounded, Unbounded).unwrap());
}
