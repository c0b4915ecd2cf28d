//! What lies between redb and the file's bytes.
//!
//! redb trusts every page that it reads, and keeps every page that any reader may need. The first
//! gives wrong figures from a copy that mixes commits, and the second lets a paused reader fill the
//! disk. Here every page is checked on its way to redb, so a page of another commit is never taken
//! for the right one. That makes it safe for the writer to stop keeping pages for a reader.
//!
//! `header`, `page` and `locks` hold all that is known of redb's private format. They are the
//! reason why `Cargo.toml` pins redb's version: read them against its source before raising it.

mod checked;
mod header;
pub(super) mod locks;
mod page;
mod pins;
pub(super) mod stamp;
#[cfg(test)]
mod tests;
mod view;

pub(super) use checked::{Checked, Mismatches, Tolerance, check_every_page};
pub(super) use header::Header;
pub(super) use page::is_placeholder_error;
pub(super) use pins::{Attempt, PinLimit};
pub(super) use view::View;

/// Implements methods of `StorageBackend` by calling those of a field. `locks` stands for `close`
/// and the methods that take or release a lock.
macro_rules! forward {
    ($field:tt: $($method:ident),*) => { $(forward!(@ $field $method);)* };
    (@ $field:tt len) => { forward!(@ $field len() -> u64); };
    (@ $field:tt read) => { forward!(@ $field read(offset: u64, out: &mut [u8]) -> ()); };
    (@ $field:tt write) => { forward!(@ $field write(offset: u64, data: &[u8]) -> ()); };
    (@ $field:tt set_len) => { forward!(@ $field set_len(len: u64) -> ()); };
    (@ $field:tt sync_data) => { forward!(@ $field sync_data() -> ()); };
    (@ $field:tt query_lock_range) => { forward!(@ $field query_lock_range(..) -> bool); };
    (@ $field:tt locks) => {
        forward!(@ $field close() -> ());
        forward!(@ $field try_lock_range(..) -> bool);
        forward!(@ $field try_lock_shared_range(..) -> bool);
        forward!(@ $field lock_range(..) -> ());
        forward!(@ $field lock_shared_range(..) -> ());
        forward!(@ $field unlock_range(..) -> ());
    };
    (@ $field:tt $method:ident(..) -> $output:ty) => {
        forward!(@ $field $method(start: std::ops::Bound<u64>, end: std::ops::Bound<u64>) -> $output);
    };
    (@ $field:tt $method:ident($($argument:ident: $type:ty),*) -> $output:ty) => {
        fn $method(&self, $($argument: $type),*) -> Result<$output, redb::BackendError> {
            self.$field.$method($($argument),*)
        }
    };
}
pub(super) use forward;
