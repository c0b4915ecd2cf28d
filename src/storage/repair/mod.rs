//! Work on a whole file: verify, back up, compact and salvage. `docs/repair.md` is the manual.
//!
//! Only compaction changes the store, and each of its steps is a commit. A backup or a salvage
//! builds a new file under a hidden name, and gives it its real name only once it has been verified
//! and synced. `walk` reads the rows that can be read, `inventory` decodes them, and `sums`
//! compares the levels; the jobs share those three.

mod backup;
mod compact;
mod destination;
mod draft;
mod finding;
mod inventory;
mod meter;
mod salvage;
mod sums;
mod verify;
mod walk;

pub(crate) use backup::backup;
pub(crate) use compact::compact;
pub(crate) use destination::Destination;
#[cfg(all(feature = "cli", unix))]
pub(crate) use draft::remove_drafts;
pub use finding::Finding;
pub(crate) use meter::Meter;
pub use meter::Progress;
pub use salvage::Salvaged;
pub(crate) use salvage::salvage;
pub use verify::Verification;
pub(crate) use verify::verify;
