mod calendar;
mod clock;
mod text;
mod zone;

use proptest::test_runner::{Config, RngSeed};

use super::{Calendar, Date, Zone};

fn date(text: &str) -> Date {
    text.parse().unwrap()
}

fn zone(name: &str) -> Zone {
    Zone::named(name).unwrap()
}

fn calendar(name: &str) -> Calendar {
    Calendar::new(zone(name), [])
}

/// Reads RFC 3339 with chrono, so that expected values do not come from the parser under test.
fn at(text: &str) -> i64 {
    let time = chrono::DateTime::parse_from_rfc3339(text);
    time.unwrap().timestamp()
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20_260_308),
        failure_persistence: None,
        ..Config::default()
    }
}
