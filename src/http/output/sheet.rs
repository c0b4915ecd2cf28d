//! Answers as CSV. The columns are named as the JSON fields are, and null is an empty cell.

use super::{Answer, CHUNK_BYTES};
use crate::error::{Error, Result};
use crate::model::Kind;
use crate::query::{
    Baselines, BrokerInfo, Coverage, Daily, Figure, History, Report, Runtime, SeriesPage, StatInfo,
    Top, Windows,
};

/// Writes the whole answer or, for a report, its header.
pub(super) fn write(answer: &Answer, out: &mut Vec<u8>) -> Result<()> {
    let mut sheet = Sheet(csv::Writer::from_writer(out));
    match answer {
        Answer::Baselines(baselines) => sheet.baselines(baselines),
        Answer::Daily(daily) => sheet.daily(daily),
        Answer::History(history) => sheet.history(history),
        Answer::Top(top) => sheet.top(top),
        Answer::Report { rows, .. } => {
            let value = rows.kind().value_name();
            sheet.header(&format!("period,cluster,key,{value},times,{COVERAGE}"))
        }
        Answer::Windows(windows) => sheet.windows(windows),
        Answer::Stats(stats) => sheet.stats(stats),
        Answer::Series(page) => sheet.series(page),
        Answer::Brokers(brokers) => sheet.brokers(brokers),
        Answer::Runtime(runtime) => sheet.runtime(runtime),
    }?;
    sheet.0.flush().map_err(failure)
}

/// Writes about a chunk of rows, and says whether they were the last.
pub(super) fn write_report_rows(report: &mut Report, out: &mut Vec<u8>) -> Result<bool> {
    let mut sheet = Sheet(csv::Writer::from_writer(out));
    let mut is_finished = false;
    while !is_finished && sheet.0.get_ref().len() < CHUNK_BYTES {
        match report.next().transpose()? {
            Some(row) => {
                let names = [row.period, text(&row.cluster), text(&row.key)];
                sheet.row(&[&names, &figure(row.figure), &coverage(row.coverage)])?;
            }
            None => is_finished = true,
        }
    }
    sheet.0.flush().map_err(failure)?;
    Ok(is_finished)
}

const COVERAGE: &str = "seconds,observed_seconds,estimated_seconds";

const NODE: &str = "broker_id,address,role,version,last_poll,restarts,state,reason";

struct Sheet<'a>(csv::Writer<&'a mut Vec<u8>>);

impl Sheet<'_> {
    fn header(&mut self, names: &str) -> Result<()> {
        self.0.write_record(names.split(',')).map_err(failure)
    }

    fn row(&mut self, groups: &[&[String]]) -> Result<()> {
        let cells = groups.iter().copied().flatten();
        self.0.write_record(cells).map_err(failure)
    }

    fn baselines(&mut self, baselines: &Baselines) -> Result<()> {
        self.header("date,flow,yesterday,today,yesterday_morning,today_morning,now")?;
        for (flow, of) in [("put", baselines.put), ("get", baselines.get)] {
            let counts = [
                of.yesterday,
                of.today,
                of.yesterday_morning,
                of.today_morning,
                of.now,
            ];
            self.row(&[&[cell(baselines.date), cell(flow)], &counts.map(cell)])?;
        }
        Ok(())
    }

    fn daily(&mut self, daily: &Daily) -> Result<()> {
        self.header(&format!("date,start,{COVERAGE},put,get"))?;
        daily.days.iter().try_for_each(|day| {
            self.row(&[
                &[cell(day.date), cell(day.start)],
                &coverage(day.coverage),
                &[day.put, day.get].map(optional),
            ])
        })
    }

    fn history(&mut self, history: &History) -> Result<()> {
        let value = history.kind.value_name();
        self.header(&format!("start,{COVERAGE},{value},times"))?;
        history.points.iter().try_for_each(|point| {
            self.row(&[
                &[cell(point.start)],
                &coverage(point.coverage),
                &figure(point.figure),
            ])
        })
    }

    fn top(&mut self, top: &Top) -> Result<()> {
        let (value, is_compared) = (top.kind.value_name(), top.compared.is_some());
        let before = if is_compared { ",before" } else { "" };
        self.header(&format!("key,{value},times{before}"))?;
        top.keys.iter().try_for_each(|key| {
            let before = is_compared.then(|| optional(key.before));
            self.row(&[&[text(&key.key)], &figure(key.figure), before.as_slice()])
        })
    }

    fn windows(&mut self, windows: &Windows) -> Result<()> {
        self.header("window,start,end,sum,times,tps,avgpt")?;
        for (name, window) in [
            ("minute", windows.minute),
            ("hour", windows.hour),
            ("day", windows.day),
        ] {
            let cells = window.map(|window| {
                [
                    cell(window.start),
                    cell(window.end),
                    cell(window.sum),
                    optional(window.times),
                    cell(window.tps),
                    optional(window.avgpt),
                ]
            });
            self.row(&[&[cell(name)], &cells.unwrap_or_default()])?;
        }
        let blanks = [String::new(), String::new()];
        self.row(&[&[cell("total")], &blanks, &figure(windows.total), &blanks])
    }

    fn stats(&mut self, stats: &[StatInfo]) -> Result<()> {
        self.header("stat,kind,keys")?;
        stats
            .iter()
            .try_for_each(|stat| self.row(&[&[text(&stat.stat), cell(stat.kind), cell(stat.keys)]]))
    }

    fn series(&mut self, page: &SeriesPage) -> Result<()> {
        let is_gauge = page.kind == Kind::Gauge;
        self.header(match is_gauge {
            true => "key,peak,times,first_seen,last,last_at",
            false => "key,sum,times,first_seen",
        })?;
        page.series.iter().try_for_each(|series| {
            let last = [optional(series.last), optional(series.last_at)];
            self.row(&[
                &[text(&series.key)],
                &figure(series.figure),
                &[cell(series.first_seen)],
                if is_gauge { &last } else { &[] },
            ])
        })
    }

    fn brokers(&mut self, brokers: &[BrokerInfo]) -> Result<()> {
        self.header(&format!("name,cluster,first_seen,last_seen,{NODE}"))?;
        for broker in brokers {
            for node in broker.rows() {
                let node = node.map(|node| {
                    [
                        cell(node.broker_id),
                        text(&node.address),
                        cell(node.role),
                        optional(node.version.as_deref().map(text)),
                        optional(node.last_poll),
                        cell(node.restarts),
                        cell(node.state),
                        optional(node.reason.as_deref().map(text)),
                    ]
                });
                self.row(&[
                    &[text(&broker.name), text(&broker.cluster)],
                    &[broker.first_seen, broker.last_seen].map(optional),
                    &node.unwrap_or_default(),
                ])?;
            }
        }
        Ok(())
    }

    fn runtime(&mut self, runtime: &Runtime) -> Result<()> {
        self.header("key,value")?;
        runtime.table.iter().try_for_each(|(key, value)| {
            // RocketMQ's -1 for "none" is a number, not a formula.
            let value = value.parse::<i64>().map_or_else(|_| text(value), cell);
            self.row(&[&[text(key), value]])
        })
    }
}

fn cell(value: impl ToString) -> String {
    value.to_string()
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(cell).unwrap_or_default()
}

/// A user's text. An apostrophe keeps a spreadsheet from running it as a formula.
fn text(text: &str) -> String {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}"),
        false => text.to_owned(),
    }
}

fn figure(figure: Figure) -> [String; 2] {
    [figure.value, figure.times].map(optional)
}

fn coverage(of: Coverage) -> [String; 3] {
    [of.seconds, of.observed_seconds, of.estimated_seconds].map(cell)
}

fn failure(cause: impl Into<crate::error::BoxedError>) -> Error {
    Error::io("write CSV", cause)
}
