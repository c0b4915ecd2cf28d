//! Reads and merges frames: the points of up to 256 neighbouring series.

use super::codec::frame;
use super::id::SeriesId;
use super::table::{Readable, Rows, RowsMut};
use crate::error::Result;
use crate::model::{Kind, Point, Reading};

impl<T: Readable> Rows<T> {
    pub fn decode_frame(
        &self,
        key: &[u8],
        payload: &[u8],
        visit: impl FnMut(u8, Point),
    ) -> Result<()> {
        frame::decode(payload, visit).map_err(|_| self.damaged(key))
    }
}

impl RowsMut<'_> {
    /// Merges points of one block into the frame at `key`.
    pub fn merge_frame(
        &mut self,
        key: &[u8],
        points: impl IntoIterator<Item = (SeriesId, Point)>,
        kind: Kind,
    ) -> Result<()> {
        self.update_frame(key, points, |held, point| held.merge(point, kind))
    }

    pub fn update_frame(
        &mut self,
        key: &[u8],
        points: impl IntoIterator<Item = (SeriesId, Point)>,
        update: impl Fn(&mut Point, Point),
    ) -> Result<()> {
        let mut block = [Point::default(); 256];
        self.get(key, |payload| {
            self.decode_frame(key, payload, |offset, point| {
                block[usize::from(offset)] = point
            })
        })?;
        for (id, point) in points {
            update(&mut block[usize::from(id.offset())], point);
        }
        let busy: Vec<_> = (0..=u8::MAX)
            .zip(block)
            .filter(|(_, point)| !point.is_idle())
            .collect();
        let mut payload = Vec::with_capacity(busy.len() * 6);
        frame::encode(&busy, &mut payload);
        self.put(key, &payload)
    }
}

/// The `readings` table holds frames too, with the time in place of `times`.
pub(super) fn reading_as_point(reading: Reading) -> Point {
    Point::new(reading.value, reading.at_ms.max(1).unsigned_abs())
}

pub(super) fn point_as_reading(point: Point) -> Reading {
    Reading {
        value: point.sum,
        at_ms: i64::try_from(point.times).unwrap_or(i64::MAX),
    }
}
