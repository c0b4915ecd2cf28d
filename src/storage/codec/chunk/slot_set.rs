//! Sets of the slots of one period, as the bits of a `u64`: bit `i` stands for slot `i`.

/// The most slots that a period has.
pub(super) const SLOTS: usize = 64;

/// Moves the values of the slots in `set` to the front, and returns them.
pub(super) fn gather(values: &mut [u64; SLOTS], set: u64) -> &[u64] {
    for (index, slot) in slots(set).enumerate() {
        values[index] = values[slot];
    }
    &values[..set.count_ones() as usize]
}

/// The members of a set of slots, in which bit `i` stands for slot `i`.
pub(super) fn slots(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = set.trailing_zeros() as usize;
        set &= set.checked_sub(1)?;
        Some(slot)
    })
}

/// The set of every slot before `slot`.
pub(super) fn below(slot: usize) -> u64 {
    !u64::MAX.unbounded_shl(slot as u32)
}
