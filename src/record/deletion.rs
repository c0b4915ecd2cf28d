//! Takes a deleted topic or group out of memory.

use std::sync::Arc;

use super::Recorder;
use crate::model::Series;
use crate::model::stats::{self, KeyShape};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Deleted<'a> {
    Topic(&'a str),
    Group(&'a str),
}

impl Deleted<'_> {
    /// Whether a key names it, in the place where keys of that shape hold a topic or a group.
    pub(super) fn is_in(self, shape: KeyShape, key: &str) -> bool {
        match self {
            Self::Topic(topic) => shape.topic(key) == Some(topic),
            Self::Group(group) => shape.group(key) == Some(group),
        }
    }

    /// Spares most rows the search for their stat's key shape.
    fn may_be_in(self, key: &str) -> bool {
        let (Self::Topic(name) | Self::Group(name)) = self;
        key.contains(name)
    }
}

impl Recorder {
    /// Forgets the series, and has the next drain empty and remove their rows. Returns the gauges
    /// among them.
    ///
    /// In that order, a record that races with this is counted and leaves no row that feeds a
    /// forgotten series.
    pub fn delete(&self, deleted: Deleted<'_>) -> Vec<Arc<Series>> {
        self.drain_pins();
        let gauges = self.registry.forget(&self.broker, deleted);
        self.stripes.retain(|row| {
            let series = &row.targets.amount;
            row.is_deleted |= deleted.may_be_in(&series.key)
                && deleted.is_in(stats::shape_of(&series.family.stat), &series.key);
            true
        });
        gauges
    }
}
