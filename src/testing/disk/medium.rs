//! The bytes of a file, as they read now and as they would survive.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Random;

/// What a device writes whole or not at all.
pub(super) const SECTOR: usize = 512;
/// What a file system finds space for at a time.
const BLOCK: usize = 4096;

#[derive(Clone)]
enum Change {
    Length(usize),
    Write(usize, Vec<u8>),
}

#[derive(Clone, Default)]
pub(super) struct Medium {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    /// The blocks that have been written; the others are holes.
    allocated: BTreeSet<usize>,
}

impl Medium {
    pub fn bytes(&self) -> &[u8] {
        &self.visible
    }

    pub fn len(&self) -> u64 {
        self.visible.len() as u64
    }

    pub fn set_len(&mut self, len: usize) {
        resize(&mut self.visible, len);
        self.allocated.split_off(&len.div_ceil(BLOCK));
        self.unsynced.push(Change::Length(len));
    }

    pub fn write(&mut self, offset: usize, data: &[u8]) {
        if offset + data.len() > self.visible.len() {
            self.set_len(offset + data.len());
        }
        overwrite(&mut self.visible, offset, data);
        self.allocated.extend(blocks(offset, data.len()));
        self.unsynced.push(Change::Write(offset, data.to_vec()));
    }

    pub fn has_room(&self, offset: usize, len: usize, capacity: u64) -> bool {
        blocks(offset, len).all(|block| {
            ((block + 1) * BLOCK) as u64 <= capacity || self.allocated.contains(&block)
        })
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Length(len) => resize(&mut self.durable, len),
                Change::Write(offset, data) => overwrite(&mut self.durable, offset, &data),
            }
        }
    }

    /// Forgets the unsynced writes, as Linux does after a failed sync. Changes of length go through
    /// the file system's journal, so the next sync still makes them durable.
    pub fn abandon_unsynced_writes(&mut self) {
        self.unsynced
            .retain(|change| matches!(change, Change::Length(_)));
    }

    pub fn synced(&self) -> Self {
        self.holding(self.durable.clone())
    }

    /// What might be left after a power cut. Each unsynced change lands, is lost or is torn,
    /// whatever became of the changes before it. That covers every order in which a device could
    /// have taken them.
    pub fn after_power_cut(&self, random: &mut Random) -> Self {
        let mut bytes = self.durable.clone();
        // Some cuts keep nearly all and some nearly nothing, since one stray write is the hard case.
        let eighths_kept = 1 + random.below(7);
        for change in &self.unsynced {
            let lands = random.below(8) < eighths_kept;
            match change {
                Change::Length(len) if lands => resize(&mut bytes, *len),
                Change::Length(_) => {}
                Change::Write(offset, data) => {
                    let is_torn = random.below(4) == 0;
                    let (mut at, mut rest) = (*offset, data.as_slice());
                    while !rest.is_empty() {
                        let (sector, later) = rest.split_at(rest.len().min(SECTOR - at % SECTOR));
                        if if is_torn { random.below(2) == 0 } else { lands } {
                            overwrite(&mut bytes, at, sector);
                        }
                        (at, rest) = (at + sector.len(), later);
                    }
                }
            }
        }
        self.holding(bytes)
    }

    fn holding(&self, bytes: Vec<u8>) -> Self {
        let allocated = self.allocated.range(blocks(0, bytes.len()));
        Self {
            allocated: allocated.copied().collect(),
            visible: bytes.clone(),
            durable: bytes,
            unsynced: Vec::new(),
        }
    }
}

fn blocks(offset: usize, len: usize) -> Range<usize> {
    offset / BLOCK..(offset + len).div_ceil(BLOCK)
}

/// As `Vec::resize`, which is too slow in a debug build because it goes a byte at a time.
fn resize(bytes: &mut Vec<u8>, len: usize) {
    bytes.truncate(len);
    bytes.append(&mut vec![0; len - bytes.len()]);
}

/// Writes `data` at `offset`. A part past the end is lost, since the file's growth was lost too.
fn overwrite(bytes: &mut [u8], offset: usize, data: &[u8]) {
    let place = bytes.get_mut(offset..).unwrap_or_default();
    let len = place.len().min(data.len());
    place[..len].copy_from_slice(&data[..len]);
}
