//! One commit, as readers see it.

use std::sync::Arc;

use redb::ReadTransaction;

use super::Catalog;
use super::meta::State;

/// The modules of the tables add the methods that read them.
pub(crate) struct Snapshot {
    pub transaction: ReadTransaction,
    pub catalog: Arc<Catalog>,
    pub state: State,
    pub format: usize,
}
