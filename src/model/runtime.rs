//! RocketMQ's runtime table: text under names, some of which is worth keeping as gauges.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::decimal::with_point;
use super::names::{is_key, is_key_part};
use super::node::MASTER;

pub const MAX_KEYS: usize = 512;
pub const VALUE_BYTES: usize = 1_024;

/// Puts and then gets: yesterday morning, today morning and now.
pub const DAILY_KEYS: [&str; 6] = [
    "msgPutTotalYesterdayMorning",
    "msgPutTotalTodayMorning",
    "msgPutTotalTodayNow",
    "msgGetTotalYesterdayMorning",
    "msgGetTotalTodayMorning",
    "msgGetTotalTodayNow",
];

/// The units of a size, each 1,024 times the one before.
pub const SIZE_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

const SIZE_KEYS: [&str; 2] = ["remainHowManyDataToCommit", "remainHowManyDataToFlush"];

/// One node's table at one moment. The order of the fields is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RuntimeTable {
    pub at_ms: i64,
    pub values: BTreeMap<String, String>,
}

/// Whether a pair is within the limits on size.
pub fn fits(key: &str, value: &str) -> bool {
    is_key(key) && value.len() <= VALUE_BYTES
}

/// The readings in a node's table, under their keys in the stat `RUNTIME`.
pub fn gauges(values: &BTreeMap<String, String>, node: u64) -> impl Iterator<Item = (String, u64)> {
    // A map, because two spellings can give one reading.
    let readings: BTreeMap<_, _> = values
        .iter()
        .filter_map(|(key, text)| gauge(key, text))
        .collect();
    readings
        .into_iter()
        .map(move |(key, value)| match node {
            MASTER => (key, value),
            slave => (format!("{key}@{slave}"), value),
        })
        .filter(|(key, _)| is_key(key))
        .take(MAX_KEYS)
}

/// The reading in one pair of a master's table, if it holds one.
pub fn gauge(key: &str, text: &str) -> Option<(String, u64)> {
    let text = &*without_locale(key, text);
    let whole = |value| (key.to_owned(), value);
    let milli = |text| Some((format!("{key}_milli"), scaled(text, 1_000.0)?));
    match key {
        _ if DAILY_KEYS.contains(&key) || !is_key_part(key) => None,
        "bootTimestamp" | "brokerVersion" | "brokerVersionDesc" => None,
        _ if SIZE_KEYS.contains(&key) => bytes(text).map(whole),
        // Both spellings are one series, so that it goes on across an upgrade of the broker.
        "getTransferedTps" => gauge("getTransferredTps", text),
        // The first of three rates is over 10 seconds. A young broker leaves it blank.
        _ if key.ends_with("Tps") => milli(text.split(' ').next()?),
        _ if is_decimal(key) => milli(text),
        _ => text.trim().parse().ok().map(whole).or_else(|| milli(text)),
    }
}

/// A value with its decimals written as `3.25`, whatever the broker's locale.
///
/// Only keys that are known to hold decimals change. Under another, a comma can separate two
/// numbers, as in the `12,34` of `scheduleMessageOffset_1`.
pub fn without_locale<'a>(key: &str, text: &'a str) -> Cow<'a, str> {
    let has_sizes = SIZE_KEYS.contains(&key) || key == "commitLogDirCapacity";
    if !(has_sizes || is_decimal(key) || key.ends_with("Tps")) {
        return text.into();
    }
    let word = |word: &str| with_point(word).unwrap_or_else(|| word.to_owned());
    Vec::from_iter(text.split(' ').map(word)).join(" ").into()
}

fn is_decimal(key: &str) -> bool {
    ["putLatency99", "putLatency999", "putMessageAverageSize"].contains(&key)
        || key.contains("Ratio")
}

/// A decimal times `factor`, if that is a number that a gauge can hold.
fn scaled(text: &str, factor: f64) -> Option<u64> {
    let value = text.trim().parse::<f64>().ok()? * factor;
    (0.0..u64::MAX as f64)
        .contains(&value)
        .then(|| value.round() as u64)
}

/// `1536` or `1.5 KiB`.
fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.trim().split_once(' ').unwrap_or((text, "B"));
    let power = SIZE_UNITS.iter().position(|known| *known == unit)?;
    scaled(number, 1_024_f64.powi(power as i32))
}
