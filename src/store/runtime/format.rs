//! Figures as a RocketMQ broker writes them. Its tools parse these shapes strictly.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::runtime::{SIZE_UNITS, TRANSFERRED_TPS, TRANSFERRED_TPS_IN_4};

pub(super) type Values = BTreeMap<String, String>;

pub(super) fn set(values: &mut Values, key: &str, value: impl ToString) {
    values.insert(key.to_owned(), value.to_string());
}

/// RocketMQ 5 corrected a key's spelling, and each version's tools need their own.
pub(super) fn spell_both_ways(values: &mut Values) {
    for (from, to) in [
        (TRANSFERRED_TPS, TRANSFERRED_TPS_IN_4),
        (TRANSFERRED_TPS_IN_4, TRANSFERRED_TPS),
    ] {
        if let Some(rates) = values.get(from).cloned() {
            values.entry(to.to_owned()).or_insert(rates);
        }
    }
}

/// As Java's `Double.toString`, for a finite number that is not negative.
pub(super) fn double(value: f64) -> String {
    if value == 0.0 || (1e-3..1e7).contains(&value) {
        return format!("{value:?}");
    }
    let text = format!("{value:E}");
    match text.contains('.') {
        true => text,
        false => text.replace('E', ".0E"),
    }
}

/// Formats a size as `0 B` or `1.5 KiB`.
pub(super) fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1_024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => {
            let scaled = bytes as f64 / 1_024_u64.pow(power) as f64;
            format!("{scaled:.1} {}", SIZE_UNITS[power as usize])
        }
    }
}

pub(super) fn uptime(uptime: Duration) -> String {
    let seconds = uptime.as_secs();
    format!(
        "[ {} days, {} hours, {} minutes, {} seconds ]",
        seconds / 86_400,
        seconds / 3_600 % 24,
        seconds / 60 % 60,
        seconds % 60
    )
}
