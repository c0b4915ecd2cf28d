//! Unsigned LEB128.

use super::Malformed;

const MORE: u8 = 0x80;

#[inline]
pub(crate) fn put(mut value: u64, out: &mut Vec<u8>) {
    while value >= u64::from(MORE) {
        out.push(value as u8 | MORE);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Reads one value and moves `bytes` past it.
#[inline]
pub(crate) fn take(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(Malformed)?;
        if shift == 63 && byte > 1 {
            break;
        }
        value |= u64::from(byte & !MORE) << shift;
        if byte < MORE {
            return Ok(value);
        }
    }
    Err(Malformed)
}

/// How many bytes [`put`] writes.
pub(super) fn len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}
