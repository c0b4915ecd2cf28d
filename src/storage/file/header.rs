//! redb's header, as its `docs/design.md` describes it. No other file reads or edits these bytes.

use std::ops::Bound::{self, Excluded, Included};
use std::ops::Range;

use redb::{BackendError, StorageBackend};
use twox_hash::XxHash3_128;

use super::page::{Geometry, Link};
use crate::error::Result;
use crate::storage::failure::{broken, cut_short, from_backend, not_a_store};

const MAGIC: &[u8] = b"redb\x1a\x0a\xa9\x0d\x0a";
const FLAGS: usize = 9;
const PAGE_SIZE: usize = 12;
const REGION_HEADER_PAGES: usize = 16;
const REGION_DATA_PAGES: usize = 20;
const FULL_REGIONS: usize = 24;
const LAST_REGION_PAGES: usize = 28;
/// redb's two commit slots. Each describes one commit, and a flag says which is the primary, or
/// later, commit.
const SLOTS: [Range<usize>; 2] = [64..192, 192..320];

const PRIMARY_SLOT: u8 = 1;
const IS_OPEN: u8 = 2;
const TWO_PHASE: u8 = 4;
const PRIMARY_UNSYNCED: u8 = 8;

// These are places within a slot.
const VERSION: usize = 0;
const HAS_TABLES: usize = 1;
const HAS_SYSTEM_TABLES: usize = 2;
const TABLES: usize = 8;
const SYSTEM_TABLES: usize = 40;
const TRANSACTION_ID: usize = 104;
const CHECKSUM: usize = 112;

// These are the values that redb gives every new file.
const NEW_VERSION: u8 = 3;
const NEW_PAGE_SIZE: u32 = 4096;
const NEW_REGION_DATA_PAGES: u32 = 1 << 20;
const NEW_FILE_BYTES: u64 = 72 << 10;

/// A copy of the first bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header([u8; Header::BYTES]);

impl Header {
    pub const BYTES: usize = 320;
    /// The range that redb locks while it reads or writes the header.
    pub(super) const LOCK: (Bound<u64>, Bound<u64>) = (Included(0), Excluded(Self::BYTES as u64));

    /// Returns `None` for a file that redb never finished creating, and refuses a foreign one.
    pub fn read(file: &dyn StorageBackend) -> Result<Option<Self>> {
        let len = file.len().map_err(from_backend)?;
        let bytes = read_start(file, len.min(Self::BYTES as u64))?;
        if !bytes.starts_with(MAGIC) && is_uninitialized(file, len)? {
            return Ok(None);
        }
        match (Self::at(0, &bytes), wrong_magic_bytes(&bytes)) {
            (Some(header), 0) if header.slot(0)[VERSION] == header.slot(1)[VERSION] => {
                Ok(Some(header))
            }
            (Some(_), 0 | 1) => Err(broken("its header has changed")),
            (None, 0) => Err(cut_short()),
            _ => Err(not_a_store()),
        }
    }

    /// The header, if that is what a read or a write of `bytes` at `offset` holds.
    pub fn at(offset: u64, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.first_chunk().filter(|_| offset == 0)?;
        Some(Self(*bytes))
    }

    /// Fills in the part of a read at `offset` that lies within the header, and returns its length.
    pub fn copy_to(&self, offset: u64, out: &mut [u8]) -> usize {
        let own = &self.0[offset.min(Self::BYTES as u64) as usize..];
        let len = own.len().min(out.len());
        out[..len].copy_from_slice(&own[..len]);
        len
    }

    /// Whether a writer has the file open, or ended without closing it.
    pub fn is_open(&self) -> bool {
        self.0[FLAGS] & IS_OPEN != 0
    }

    /// Whether the primary commit may be half written, so that redb must choose between the two. A
    /// store commits in two phases, which rules that out, but another program that used redb on the
    /// file may not have.
    pub fn needs_repair(&self) -> bool {
        self.is_open() && self.0[FLAGS] & TWO_PHASE == 0
    }

    /// Refuses a closed file that is shorter than its header says. An open file may be changing its
    /// length, so it is not checked.
    pub fn require_len(&self, len: u64) -> Result<()> {
        let number = |at| u128::from(self.number(at));
        let pages =
            1 + number(FULL_REGIONS) * number(REGION_DATA_PAGES) + number(LAST_REGION_PAGES);
        if !self.is_open() && u128::from(len) < pages * number(PAGE_SIZE) {
            return Err(cut_short());
        }
        Ok(())
    }

    /// Makes the commit that readers should see the primary. While a running writer is still
    /// syncing its commit, readers get the previous commit. A killed writer's last commit stands,
    /// as it will for the next writer.
    pub fn published(mut self, has_writer: bool) -> Self {
        if has_writer && self.0[FLAGS] & PRIMARY_UNSYNCED != 0 {
            self = self.previous();
        }
        self.0[FLAGS] &= !PRIMARY_UNSYNCED;
        self
    }

    /// Makes the other commit the primary.
    pub fn previous(mut self) -> Self {
        self.0[FLAGS] ^= PRIMARY_SLOT;
        self
    }

    /// redb's number for the primary commit, unless its slot is damaged.
    pub fn transaction_id(&self) -> Option<u64> {
        let slot = self.sound_slot(self.primary())?;
        Some(u64::from_le_bytes(*slot[TRANSACTION_ID..].first_chunk()?))
    }

    /// Bytes that tell the primary commit from any other, of this store or another.
    pub fn commit_checksum(&self) -> &[u8] {
        &self.slot(self.primary())[CHECKSUM..]
    }

    pub(super) fn geometry(&self) -> Geometry {
        Geometry {
            page_size: self.number(PAGE_SIZE),
            region_header_pages: self.number(REGION_HEADER_PAGES),
            region_data_pages: self.number(REGION_DATA_PAGES),
        }
    }

    /// The first pages of the primary commit's two lists of tables: the store's and redb's own.
    pub(super) fn roots(&self) -> Vec<Link> {
        let Some(slot) = self.sound_slot(self.primary()) else {
            return Vec::new();
        };
        [(HAS_TABLES, TABLES), (HAS_SYSTEM_TABLES, SYSTEM_TABLES)]
            .into_iter()
            .filter(|(flag, _)| slot[*flag] != 0)
            .filter_map(|(_, root)| Link::to_table_list(&slot[root..], self.geometry()))
            .collect()
    }

    /// The same commits with the store's tables hidden, so that only redb's own tables are left. A
    /// slot that fails its checksum is not touched, and still fails.
    pub fn without_tables(mut self) -> Self {
        for (index, range) in SLOTS.into_iter().enumerate() {
            if self.sound_slot(index).is_some() {
                let slot = &mut self.0[range];
                slot[HAS_TABLES] = 0;
                let checksum = checksum(slot);
                slot[CHECKSUM..].copy_from_slice(&checksum);
            }
        }
        self
    }

    /// The header of a damaged file, with every field that is the same in all stores reset to its
    /// proper value. Also returns the length that this header implies: the file's, rounded up to
    /// whole regions.
    pub fn normalized(file: &dyn StorageBackend) -> Result<(Self, u64)> {
        let len = file.len().map_err(from_backend)?;
        let mut header = Self([0; Self::BYTES]);
        header.replace_start(&read_start(file, len.min(Self::BYTES as u64))?);
        if len < MAGIC.len() as u64 || wrong_magic_bytes(&header.0) > 1 {
            return Err(not_a_store());
        }
        let page = u64::from(NEW_PAGE_SIZE);
        let region = u64::from(NEW_REGION_DATA_PAGES) * page;
        let regions = u32::try_from(len.div_ceil(region)).map_err(|_| not_a_store())?;
        header.replace_start(MAGIC);
        header.0[FLAGS] = header.0[FLAGS] & PRIMARY_SLOT | TWO_PHASE;
        for (at, number) in [
            (PAGE_SIZE, NEW_PAGE_SIZE),
            (REGION_HEADER_PAGES, 0),
            (REGION_DATA_PAGES, NEW_REGION_DATA_PAGES),
            (FULL_REGIONS, regions),
            (LAST_REGION_PAGES, 0),
        ] {
            header.0[at..at + 4].copy_from_slice(&number.to_le_bytes());
        }
        for slot in SLOTS {
            header.0[slot.start + VERSION] = NEW_VERSION;
        }
        Ok((header, page + u64::from(regions) * region))
    }

    fn replace_start(&mut self, bytes: &[u8]) {
        self.0[..bytes.len()].copy_from_slice(bytes);
    }

    fn number(&self, at: usize) -> u32 {
        u32::from_le_bytes([0, 1, 2, 3].map(|byte| self.0[at + byte]))
    }

    fn primary(&self) -> usize {
        usize::from(self.0[FLAGS] & PRIMARY_SLOT)
    }

    fn slot(&self, index: usize) -> &[u8] {
        &self.0[SLOTS[index].clone()]
    }

    fn sound_slot(&self, index: usize) -> Option<&[u8]> {
        let slot = self.slot(index);
        (slot[VERSION] == NEW_VERSION && slot[CHECKSUM..] == checksum(slot)).then_some(slot)
    }
}

fn checksum(slot: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot(&slot[..CHECKSUM]).to_le_bytes()
}

fn wrong_magic_bytes(bytes: &[u8]) -> usize {
    let is_wrong = |(at, byte): &(usize, &u8)| bytes.get(*at) != Some(byte);
    MAGIC.iter().enumerate().filter(is_wrong).count()
}

/// Whether the file is empty, or its creation was cut short. redb sizes a new file, then writes the
/// header, and writes the magic number last.
fn is_uninitialized(file: &dyn StorageBackend, len: u64) -> Result<bool> {
    if len != NEW_FILE_BYTES {
        return Ok(len == 0);
    }
    let bytes = read_start(file, len)?;
    let (header, pages) = bytes.split_at(NEW_PAGE_SIZE as usize);
    let mut magic = header.iter().zip(MAGIC);
    Ok(
        magic.all(|(byte, magic)| [0, *magic].contains(byte))
            && pages.iter().all(|byte| *byte == 0),
    )
}

/// Reads without redb's header lock, since a process that was paused while it held that lock would
/// stop every commit. Windows refuses such a read while a writer has the lock, so a read that fails
/// is made again under it.
fn read_start(file: &dyn StorageBackend, len: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; len as usize];
    let outcome = file.read(0, &mut bytes).or_else(|refusal| {
        let (start, end) = Header::LOCK;
        match file.lock_shared_range(start, end) {
            Err(BackendError::Unsupported) => Err(refusal),
            Err(error) => Err(error),
            Ok(()) => file.read(0, &mut bytes).and(file.unlock_range(start, end)),
        }
    });
    outcome.map(|()| bytes).map_err(from_backend)
}
