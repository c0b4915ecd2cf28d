//! Where a zone's rules come from.

use std::fs;
use std::path::PathBuf;

use tz::{TimeZone, TimeZoneSettings};

use super::MAX_UNIX;

const SYSTEM_DATABASES: [&str; 3] = ["/usr/share/zoneinfo", "/share/zoneinfo", "/etc/zoneinfo"];

/// The canonical spelling and the rules of an IANA name in any case.
///
/// The system's database comes first, because it gets updates and the built-in copy does not.
pub(super) fn by_name(name: &str) -> Option<(String, TimeZone)> {
    SYSTEM_DATABASES
        .iter()
        .find_map(|root| in_directory(root, name))
        .or_else(|| built_in(name))
}

/// Only follows entries that the directory lists, so no part of `name` is ever used as a path.
pub(super) fn in_directory(root: &str, name: &str) -> Option<(String, TimeZone)> {
    let mut path = PathBuf::from(root);
    let mut canonical = Vec::new();
    for part in name.split('/') {
        let entry = fs::read_dir(&path)
            .ok()?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .find(|entry| entry.eq_ignore_ascii_case(part) && is_zone_name(entry))?;
        path.push(&entry);
        canonical.push(entry);
    }
    let rules = TimeZone::from_tz_data(&fs::read(path).ok()?).ok()?;
    // A file in the oldest format says nothing about the time after its last transition.
    rules.find_local_time_type(MAX_UNIX).ok()?;
    Some((canonical.join("/"), rules))
}

pub(super) fn built_in(name: &str) -> Option<(String, TimeZone)> {
    let canonical = tzdb::TZ_NAMES
        .iter()
        .find(|known| known.eq_ignore_ascii_case(name) && is_zone_name(known))?;
    let rules = TimeZone::from_tz_data(tzdb::raw_tz_by_name(canonical)?).ok()?;
    Some(((*canonical).to_owned(), rules))
}

/// Leaves out `localtime`, which differs between hosts, and the `posix` and `right` trees.
fn is_zone_name(entry: &str) -> bool {
    entry.starts_with(|first: char| first.is_ascii_uppercase())
}

/// Reads a POSIX rule, such as `CST-8` or `CET-1CEST,M3.5.0,M10.5.0/3`. West is positive there.
pub(super) fn from_posix(rule: &str) -> Option<TimeZone> {
    TimeZoneSettings::new(&[], |_| Err("a rule is not a file".into()))
        .parse_posix_tz(rule)
        .ok()
}
