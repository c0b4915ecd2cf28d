//! The flags that say how the store is opened.

use std::path::Path;
use std::time::Duration;

use clap::builder::BoolishValueParser;

use crate::error::{Error, Result};
use crate::store::{Builder, Store};
use crate::time::parse_duration;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Store")]
pub(super) struct StoreFlags {
    /// The zone whose days a new store counts, for ever, such as Asia/Shanghai [default: the host's]
    #[arg(long, env = "BROKERSTATS_ZONE", allow_hyphen_values = true)]
    pub zone: Option<String>,
    /// How often records are committed [default: 1s]
    #[arg(long, value_name = "DURATION", env = "BROKERSTATS_FLUSH_INTERVAL", value_parser = parse_duration)]
    flush_interval: Option<Duration>,
    /// How long minutes are kept, such as 90d or forever [default: as stored, at first 14d]
    #[arg(long, value_name = "DURATION", env = "BROKERSTATS_KEEP_MINUTES", value_parser = parse_limit)]
    keep_minutes: Option<Duration>,
    /// How long hours are kept [default: as stored, at first 400d]
    #[arg(long, value_name = "DURATION", env = "BROKERSTATS_KEEP_HOURS", value_parser = parse_limit)]
    keep_hours: Option<Duration>,
    /// How long days are kept [default: as stored, at first forever]
    #[arg(long, value_name = "DURATION", env = "BROKERSTATS_KEEP_DAYS", value_parser = parse_limit)]
    keep_days: Option<Duration>,
    /// A budget for the file, such as 2GiB or none; old minutes and hours go to meet it [default: as stored, at first none]
    #[arg(long, value_name = "SIZE", env = "BROKERSTATS_MAX_SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Accept a lower limit or budget although it deletes history
    #[arg(long, env = "BROKERSTATS_ALLOW_DROP", value_parser = BoolishValueParser::new())]
    allow_drop: bool,
    /// The most series held in memory [default: 250000]
    #[arg(long, value_name = "N", env = "BROKERSTATS_MAX_SERIES")]
    max_series: Option<usize>,
}

impl StoreFlags {
    /// A builder with only the settings that were given, because the rest must stay as they are
    /// stored.
    pub fn builder(&self, db: &Path) -> Builder {
        fn with<T>(builder: Builder, value: Option<T>, set: fn(Builder, T) -> Builder) -> Builder {
            value.into_iter().fold(builder, set)
        }
        let mut builder = Store::builder(db).allow_drop(self.allow_drop);
        builder = with(builder, self.zone.clone(), Builder::zone);
        builder = with(builder, self.flush_interval, Builder::flush_interval);
        builder = with(builder, self.keep_minutes, Builder::keep_minutes);
        builder = with(builder, self.keep_hours, Builder::keep_hours);
        builder = with(builder, self.keep_days, Builder::keep_days);
        builder = with(builder, self.max_size, Builder::max_size);
        with(builder, self.max_series, Builder::max_series)
    }
}

fn parse_limit(text: &str) -> Result<Duration> {
    if text.trim().eq_ignore_ascii_case("forever") {
        return Ok(Duration::MAX);
    }
    parse_duration(text)
}

fn parse_size(text: &str) -> Result<u64> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(u64::MAX);
    }
    parse_size::parse_size(text.trim())
        .map_err(|_| Error::invalid("use a size such as 500MB or 2GiB, or `none`"))
}
