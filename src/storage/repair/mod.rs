//! Work on a whole file: verify, back up, compact and salvage. `docs/repair.md` is the manual.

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
