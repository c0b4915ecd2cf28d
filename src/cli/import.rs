//! `brokerstats import`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{progress, terminal, zone};
use crate::error::{Error, Result};
use crate::model::Ranges;
use crate::model::names::check_broker_name;
use crate::render::Output;
use crate::rocketmq::stats_log::{Import, Logs, RocketMqVersion, Summary, Target};
use crate::storage::{Access, Catalog, FileDisk, Found};
use crate::store::Store;
use crate::time::{Clock, MINUTE, Zone};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
pub(super) struct ImportArguments {
    /// One broker's stats.log files, plain or gzip, in any order
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The zone whose days a new store counts, such as Asia/Shanghai [default: the host's]
    #[arg(long, allow_hyphen_values = true)]
    zone: Option<String>,
    /// The zone of stamps that name none; RocketMQ's stock configuration writes GMT+8 everywhere
    #[arg(
        long,
        value_name = "ZONE",
        default_value = "GMT+8",
        allow_hyphen_values = true
    )]
    log_zone: String,
    /// The broker that wrote the logs [default: broker-a, while the store holds no other]
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// The broker's cluster [default: the one that the logs name]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The node that wrote the logs: 0 for the master, or a slave's brokerId
    #[arg(long, value_name = "N", default_value_t = 0)]
    broker_id: u64,
    /// The broker's version, such as 5.1.4, which tells whether its log has delayed and
    /// transactional messages under their real topics [default: judged from the logs]
    #[arg(long, value_name = "VERSION")]
    rocketmq_version: Option<RocketMqVersion>,
    /// Import the logs although the store has the very same figures under another broker or zone
    #[arg(long)]
    allow_identical: bool,
    /// Check the logs and print the summary, but create and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(db: &Path, arguments: ImportArguments) -> Result<()> {
    let target = Target {
        cluster: arguments.cluster.as_deref(),
        broker: arguments.broker.as_deref(),
        node: arguments.broker_id,
    };
    for (what, name) in [("cluster", target.cluster), ("broker", target.broker)] {
        name.map_or(Ok(()), |name| check_broker_name(what, name))?;
    }
    let named_zone = arguments.zone.as_deref().map(Zone::named).transpose()?;
    let log_zone = Zone::named(&arguments.log_zone).map_err(|error| error.at("--log-zone"))?;
    let logs = Logs::open(&arguments.files, &log_zone)?;
    if !arguments.dry_run {
        zone::require_for_new_store(db, arguments.zone.as_deref())?;
    }
    let access = Access::new(FileDisk::new(db));
    let catalog = match access.look(|snapshot| Ok(Arc::clone(&snapshot.catalog)))? {
        Found::Store { answer, .. } => Some(answer),
        Found::Nothing => None,
    };
    let shown_zone = store_zone(catalog.as_deref(), named_zone)?.unwrap_or(log_zone);

    let (bytes, now) = (logs.bytes(), Clock::default().now());
    let import = with_bar("reading", bytes, |advance| {
        Import::survey(logs, target, catalog.as_deref(), now, advance)
    })?;
    let release = arguments.rocketmq_version;
    let import = import.written_by(release);
    if catalog.is_some() && !arguments.allow_identical {
        import.refuse_duplicate(&access)?;
    }
    let mut summary = with_bar("checking", bytes, |advance| {
        import.dry_run(catalog.is_some().then_some(&access), advance)
    })?;
    if !arguments.dry_run {
        let store = open(db, arguments.zone.as_deref())?;
        summary = with_bar("importing", bytes, |advance| {
            import.store(&store.engine, advance)
        })?;
        store.close(CLOSE_TIMEOUT)?;
    }
    let verb = match arguments.dry_run {
        true => "dry run, nothing changed: would import",
        false => "imported",
    };
    let (broker, node) = (import.broker(), target.node);
    let details = describe(&summary, &shown_zone) + &describe_deferred(&summary, release);
    Output::print(|output| output.line(format_args!("{verb} {broker}, broker id {node}{details}")))
}

/// The store's zone. A `--zone` that differs is refused here, before the time is spent on reading
/// the logs twice.
fn store_zone(catalog: Option<&Catalog>, named: Option<Zone>) -> Result<Option<Zone>> {
    match (catalog.map(|catalog| catalog.calendar.zone()), named) {
        (Some(stored), Some(named)) if !stored.same_as(&named) => Err(Error::conflict(format!(
            "the store counts days in {}, not {}, and keeps its zone for ever; leave out --zone \
             (the zone of the stamps is --log-zone)",
            stored.name(),
            named.name()
        ))),
        (stored, named) => Ok(stored.cloned().or(named)),
    }
}

fn open(db: &Path, zone: Option<&str>) -> Result<Store> {
    let builder = Store::builder(db);
    let store = match zone {
        Some(zone) => builder.zone(zone).open()?,
        None => builder.open()?,
    };
    if store.created {
        let (db, catalog) = (db.display(), store.engine.catalog());
        let zone = catalog.calendar.zone().name();
        terminal::say(format_args!("created {db}, which counts days in {zone}"));
    }
    Ok(store)
}

fn with_bar<T>(label: &'static str, bytes: u64, pass: impl FnOnce(&dyn Fn(u64)) -> T) -> T {
    let bar = progress::bytes(label, bytes);
    pass(&|bytes| bar.inc(bytes))
}

/// The rows of the summary, each after a line break.
fn describe(summary: &Summary, zone: &Zone) -> String {
    let mut used = format!("used, in {}", minutes(&summary.used_minutes));
    let spans = || summary.used_minutes.iter();
    if let Some((first, last)) = spans().next().zip(spans().next_back()) {
        let [from, to] = [first.start, last.end].map(|minute| zone.timestamp(minute * MINUTE));
        let _ = write!(used, " from {from} to {to}");
    }
    let recorded = minutes(&summary.recorded_minutes);
    let recorded = format!("in {recorded} that the store recorded or collected itself");
    let first = summary.first_unreadable.as_deref().unwrap_or_default();
    let unreadable = format!("cut short or garbled (first: {first})");
    let skipped = [
        (summary.already_imported, "already imported"),
        (summary.recorded, &recorded),
        (
            summary.posted,
            "of series that events have counted in the same minute",
        ),
        (
            summary.hour_and_day,
            "hour and day figures, which repeat the minutes",
        ),
        (
            summary.doubled,
            "other values for the series and stamp of a line just before",
        ),
        (summary.client, "a client's stats"),
        (
            summary.wrong_kind,
            "a gauge that the store holds as a counter, or the reverse",
        ),
        (summary.unreadable, &unreadable),
        (summary.other, "not stats"),
    ];
    let mut text = format!("\n{:>10} {} {used}", summary.used, lines(summary.used));
    for (count, reason) in skipped.into_iter().filter(|(count, _)| *count > 0) {
        let _ = write!(text, "\n{count:>10} {} skipped: {reason}", lines(count));
    }
    if summary.invalid_names > 0 {
        let count = summary.invalid_names;
        let _ = write!(
            text,
            "\n{count:>10} {} named against the rules, and counted under __invalid__",
            lines(count)
        );
    }
    let [put, get] = summary.messages;
    let _ = write!(text, "\nadded to the daily totals: put {put}, get {get}");
    text
}

/// What became of delayed and transactional messages, each row after a line break.
fn describe_deferred(summary: &Summary, release: Option<RocketMqVersion>) -> String {
    let mut delayed = "delayed messages and retries counted as they were sent, under __delayed__: \
        RocketMQ before 4.9.0 does not log their arrival"
        .to_owned();
    if release.is_none() {
        delayed += ". A log of 4.9.0 or 4.9.1 can look the same, and then has them twice unless \
            you give --rocketmq-version";
    }
    let rows = [
        (summary.delayed, delayed.as_str()),
        (
            summary.transactional,
            "transactional messages counted as they were sent, under __transactional__: RocketMQ \
             before 5.3.0 does not log commits, so any that were rolled back are included",
        ),
        (
            summary.doubtful,
            "transactional messages may be missing from the totals: RocketMQ logs commits from \
             5.3.0, and this 5.x log does not tell its version; import it again with \
             --rocketmq-version",
        ),
    ];
    let rows = rows.into_iter().filter(|(count, _)| *count > 0);
    rows.fold(String::new(), |text, (count, what)| {
        text + &format!("\n{count:>10} {what}")
    })
}

fn lines(count: u64) -> &'static str {
    if count == 1 { "line" } else { "lines" }
}

fn minutes(set: &Ranges<i64>) -> String {
    match set.length_within(0..i64::MAX) {
        1 => "1 minute".to_owned(),
        count => format!("{count} minutes"),
    }
}
