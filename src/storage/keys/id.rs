//! Series ids, and the keys that are made of them.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::slot::Slot;
use crate::model::Kind;

/// One stat of one broker. No block or tile crosses a family, so its keys are one range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FamilyId {
    pub broker: u16,
    pub stat: u16,
}

impl FamilyId {
    pub(in crate::storage) fn series(self, n: u32) -> SeriesId {
        SeriesId(u64::from(self.broker) << 48 | u64::from(self.stat) << 32 | u64::from(n))
    }

    /// The lowest and the highest id that the family can have, as keys.
    pub(in crate::storage) fn id_bounds(self) -> [[u8; 8]; 2] {
        [0, u32::MAX].map(|n| self.series(n).to_bytes())
    }

    pub(in crate::storage) fn to_bytes(self) -> [u8; 4] {
        (u32::from(self.broker) << 16 | u32::from(self.stat)).to_be_bytes()
    }
}

/// Broker (16 bits), stat (16) and n (32), which is dense within the family and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SeriesId(pub u64);

impl SeriesId {
    pub fn family(self) -> FamilyId {
        FamilyId {
            broker: (self.0 >> 48) as u16,
            stat: (self.0 >> 32) as u16,
        }
    }

    pub fn n(self) -> u32 {
        self.0 as u32
    }

    /// The first of the 256 ids that share a frame with this one.
    pub fn block(self) -> Self {
        Self(self.0 & !0xff)
    }

    pub fn offset(self) -> u8 {
        self.0 as u8
    }

    pub fn at_offset(self, offset: u8) -> Self {
        Self(self.block().0 | u64::from(offset))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(key: &[u8]) -> Option<Self> {
        Some(Self(u64::from_be_bytes(key.try_into().ok()?)))
    }
}

/// The key of a frame (its slot and block) or of a tile (its period and last id).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub slot: Slot,
    pub id: SeriesId,
}

impl Place {
    pub fn new(slot: Slot, id: SeriesId) -> Self {
        Self { slot, id }
    }

    /// Sorts before every place of `slot`.
    pub fn before(slot: Slot) -> Self {
        Self::new(slot, SeriesId(0))
    }

    /// The first key of `slots`, and the first key past them.
    pub fn bounds(slots: &Range<Slot>) -> [[u8; 12]; 2] {
        [slots.start, slots.end].map(|slot| Self::before(slot).to_bytes())
    }

    pub fn to_bytes(self) -> [u8; 12] {
        let mut key = [0; 12];
        key[..4].copy_from_slice(&self.slot.0.to_be_bytes());
        key[4..].copy_from_slice(&self.id.to_bytes());
        key
    }

    pub fn from_bytes(key: &[u8]) -> Option<Self> {
        let (slot, id) = key.split_first_chunk()?;
        let slot = Slot(u32::from_be_bytes(*slot));
        Some(Self::new(slot, SeriesId::from_bytes(id)?))
    }
}

/// Consecutive series of one family.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub family: FamilyId,
    pub kind: Kind,
    pub numbers: RangeInclusive<u32>,
    /// From the first of `numbers` on, those whose points are wanted, where that is not all.
    pub among: Option<Arc<[bool]>>,
}

impl Selection {
    pub fn all(family: FamilyId, kind: Kind) -> Self {
        Self::range(family, kind, 0..=u32::MAX)
    }

    pub fn range(family: FamilyId, kind: Kind, numbers: RangeInclusive<u32>) -> Self {
        Self {
            family,
            kind,
            numbers,
            among: None,
        }
    }

    /// Just the series with these numbers, which ascend and lie close together.
    pub fn among(family: FamilyId, kind: Kind, numbers: impl Iterator<Item = u32>) -> Self {
        let (mut first, mut among) = (None, Vec::new());
        for n in numbers {
            among.resize(n.saturating_sub(*first.get_or_insert(n)) as usize, false);
            among.push(true);
        }
        let first = first.unwrap_or(0);
        Self {
            family,
            kind,
            numbers: first..=first + (among.len() as u32).saturating_sub(1),
            among: Some(among.into()),
        }
    }

    #[inline]
    pub(in crate::storage) fn includes(&self, n: u32) -> bool {
        self.numbers.contains(&n)
            && (self.among.as_ref()).is_none_or(|among| among.get(self.index_of(n)) == Some(&true))
    }

    /// How many `numbers` there are.
    pub fn count(&self) -> usize {
        self.numbers.clone().count()
    }

    /// The place of one of `numbers` among them.
    #[inline]
    pub fn index_of(&self, n: u32) -> usize {
        n.wrapping_sub(*self.numbers.start()) as usize
    }

    pub(in crate::storage) fn first(&self) -> SeriesId {
        self.family.series(*self.numbers.start())
    }

    pub(in crate::storage) fn last(&self) -> SeriesId {
        self.family.series(*self.numbers.end())
    }
}
