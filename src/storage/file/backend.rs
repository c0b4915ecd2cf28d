//! What the backends in this folder share, and the settings that redb is opened with.

use std::sync::Arc;

use redb::{ConcurrencyMode, StorageBackend};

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

/// The size of redb's page cache. Its default of 1 GiB is no faster.
const CACHE_BYTES: usize = 16 << 20;

/// With `shared`, redb takes the locks that let other processes read beside one writer.
pub(crate) fn redb_builder(shared: bool) -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    if shared {
        builder.set_concurrency_mode(ConcurrencyMode::SingleWriter);
    }
    builder
}

/// Wraps a backend of any type, since redb takes its backend by value.
#[derive(Debug)]
pub(crate) struct Backend(pub Arc<dyn StorageBackend>);

impl StorageBackend for Backend {
    forward!(0: len, read, write, set_len, sync_data, locks, query_lock_range);
}
