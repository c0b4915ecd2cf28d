//! Checks redb's record of free pages before a writer trusts it.
//!
//! With a damaged record a commit could overwrite live pages, or panic twice and abort the host.
//! redb can check it only together with every table, which takes as long as the file is large and
//! refuses a file over one bad tile. So it is shown a view of the file that has no tables.

use redb::StorageBackend;
use twox_hash::XxHash3_128;

use super::access::from_backend;
use super::failure::translate;
use super::{Access, disk};
use crate::error::Result;

// From the description of the header in redb's `docs/design.md`.
const COMMIT_SLOTS: [u64; 2] = [64, 192];
const SLOT_BYTES: usize = 128;
const CHECKSUM_AT: usize = SLOT_BYTES - 16;
const SLOT_VERSION: u8 = 3;
const HAS_TABLES_AT: usize = 1;

pub(super) fn check_free_pages(access: &Access) -> Result<()> {
    let view = access.locked_view()?;
    for offset in COMMIT_SLOTS {
        let mut slot = [0; SLOT_BYTES];
        view.read(offset, &mut slot).map_err(from_backend)?;
        // A slot that is torn must stay so, and one of another version is simply checked in full.
        if slot[0] == SLOT_VERSION && slot[CHECKSUM_AT..] == checksum(&slot) {
            slot[HAS_TABLES_AT] = 0;
            let checksum = checksum(&slot);
            slot[CHECKSUM_AT..].copy_from_slice(&checksum);
            view.write(offset, &slot).map_err(from_backend)?;
        }
    }
    let mut builder = disk::builder(false);
    builder.set_check_integrity_on_open(true);
    builder
        .create_with_backend(view)
        .map(drop)
        .map_err(translate)
}

fn checksum(slot: &[u8; SLOT_BYTES]) -> [u8; 16] {
    XxHash3_128::oneshot(&slot[..CHECKSUM_AT]).to_le_bytes()
}
