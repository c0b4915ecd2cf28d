//! `brokerstats import` on two hours of the workload, written as RocketMQ logs it.

use std::fmt::Write;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use brokerstats::Reader;

use crate::groups::Run;
use crate::measure::Cost;
use crate::process::output_of;
use crate::replay::stored_since;
use crate::report::{Row, Unit};
use crate::serve;
use crate::traffic::{Series, Traffic};

const DATE: &str = "2026-01-01";
const MIDNIGHT: Duration = Duration::from_secs(1_767_225_600);

pub fn row(run: &Run) -> Result<Row> {
    let traffic = Traffic::new(run.series());
    let (mut text, mut sent) = (String::new(), 0);
    for minute in 0..120 {
        let stamp = format!(
            "{DATE} {:02}:{:02}:00",
            (minute + 1) / 60,
            (minute + 1) % 60
        );
        for (Series { stat, key }, point) in traffic.series.iter().zip(traffic.minute(minute)) {
            let (sum, times) = (point.sum as f64, point.times.max(1) as f64);
            let figures = format!(
                "SUM: {sum} TPS: {:.2} AVGPT: {:.2}",
                sum / 60.0,
                sum / times
            );
            writeln!(
                text,
                "{stamp} INFO - [{stat}] [{key}] Stats In One Minute, {figures}"
            )?;
            sent += point.sum;
        }
    }
    let (log, db) = (run.fresh_path(), run.fresh_path());
    std::fs::write(&log, &text)?;

    let mut import = serve::command("import", &db)?;
    import
        .args(["--log-zone", "UTC", "--cluster", "DefaultCluster"])
        .arg(log);
    let seconds = Cost::of(|| output_of(&mut import))?.wall;
    let stored = stored_since(&Reader::open(db)?, UNIX_EPOCH + MIDNIGHT)?;
    ensure!(stored == sent, "the import stored {stored} of {sent}");
    let work = format!(
        "lines imported a second, from {} of log",
        Unit::Bytes.show(text.len() as f64)
    );
    Ok(Row::new(
        work,
        Unit::Count,
        text.lines().count() as f64 / seconds,
    ))
}
