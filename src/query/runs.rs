//! What each key got, brokers added, for a run of keys at a time.

use std::ops::ControlFlow;

use super::grid::Pieces;
use super::order::{Holder, each_key};
use super::pages::PAGE_SERIES;
use super::scope::{Part, Scope};
use crate::error::Result;
use crate::model::Point;
use crate::storage::Selection;

/// A larger run takes more memory. A smaller one reads the same frames and tiles more often,
/// because the keys of a run can have any numbers.
pub(super) const RUN_BYTES: usize = 8 << 20;
/// Besides its text.
const BYTES_PER_KEY: usize = 112;

/// Keys that follow each other in byte order.
pub(super) struct Run<const N: usize> {
    /// Those that got anything, each with a point for each range asked about.
    pub rows: Vec<(String, [Point; N])>,
    /// The key after which the next run starts, unless this one has reached the end.
    pub last: Option<String>,
}

impl<const N: usize> Run<N> {
    /// Reads the keys past `after` until they have used up the bytes in `room`, and at least one.
    pub fn read(
        scope: &Scope<'_>,
        parts: &[&Part<'_>],
        ranges: [&Pieces; N],
        after: Option<&str>,
        room: &mut usize,
    ) -> Result<Self> {
        let families = Vec::from_iter(parts.iter().map(|part| part.selection.family));
        let (mut rows, mut last) = (Vec::new(), None);
        let mut members = Vec::<(Holder, usize)>::new();
        each_key(scope.snapshot, &families, after, |key, holders| {
            let included = holders.iter().filter(|it| parts[it.family].includes(key));
            members.extend(included.map(|holder| (*holder, rows.len())));
            rows.push((key.to_owned(), [Point::default(); N]));
            let bytes = key.len() + BYTES_PER_KEY + holders.len() * size_of::<(Holder, usize)>();
            *room = room.saturating_sub(bytes);
            if *room > 0 {
                return ControlFlow::Continue(());
            }
            last = Some(key.to_owned());
            ControlFlow::Break(())
        })?;

        members.sort_unstable();
        let page_of = |(holder, _): &(Holder, usize)| (holder.family, holder.n / PAGE_SERIES);
        for page in members.chunk_by(|a, b| page_of(a) == page_of(b)) {
            let (Holder { family, n: first }, end) = (page[0].0, page[page.len() - 1].0.n);
            let index = |holder: &Holder| (holder.n - first) as usize;
            let mut among = vec![false; (end - first) as usize + 1];
            page.iter().for_each(|(it, _)| among[index(it)] = true);
            let selection = Selection {
                numbers: first..=end,
                among: Some(among.into()),
                ..parts[family].selection.clone()
            };
            for (range, pieces) in ranges.iter().enumerate() {
                let points = scope.by_number(&selection, pieces)?;
                for (holder, row) in page {
                    rows[*row].1[range].add(points[index(holder)]);
                }
            }
        }
        rows.retain(|(_, points)| !points.iter().all(|point| point.is_idle()));
        Ok(Self { rows, last })
    }
}
