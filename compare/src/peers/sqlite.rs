//! SQLite: one row for each series and busy minute, with prepared statements and a large cache.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::{Connection, params};

use crate::day::{MINUTES, Minutes};
use crate::traffic::{Point, Series, Traffic, busy};

#[derive(Clone, Copy)]
pub enum Order {
    MinuteFirst,
    SeriesFirst,
}

pub struct Sqlite(Connection);

impl Sqlite {
    pub fn create(path: &Path, traffic: &Traffic, order: Order) -> Result<Self> {
        let connection = Connection::open(path)?;
        let mode: String =
            connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
        ensure!(mode == "wal", "SQLite's journal is {mode}");
        let key = match order {
            Order::MinuteFirst => "minute, series",
            Order::SeriesFirst => "series, minute",
        };
        connection.execute_batch(&format!(
            "PRAGMA synchronous = FULL;
             PRAGMA cache_size = -262144;
             CREATE TABLE names (id INTEGER PRIMARY KEY, stat TEXT, key TEXT, UNIQUE (stat, key));
             CREATE TABLE points (series INTEGER, minute INTEGER, sum INTEGER, times INTEGER,
                                  PRIMARY KEY ({key})) WITHOUT ROWID;"
        ))?;
        let transaction = connection.unchecked_transaction()?;
        for (id, series) in (0_i64..).zip(&traffic.series) {
            let mut insert = transaction.prepare_cached("INSERT INTO names VALUES (?, ?, ?)")?;
            insert.execute(params![id, series.stat, series.key])?;
        }
        transaction.commit()?;
        Ok(Self(connection))
    }

    /// A day in the order that suits queries, with nothing left in the log.
    pub fn load(path: &Path, minutes: &Minutes) -> Result<Self> {
        let sqlite = Self::create(path, &minutes.traffic, Order::SeriesFirst)?;
        sqlite.add((0..minutes.traffic.series.len()).flat_map(|series| {
            let points = minutes.of_series(series);
            busy(&points)
                .map(|(minute, point)| (series, minute as u64, point))
                .collect::<Vec<_>>()
        }))?;
        sqlite
            .0
            .execute_batch("ANALYZE; PRAGMA wal_checkpoint(TRUNCATE);")?;
        Ok(sqlite)
    }

    /// Adds to each series and minute, in one durable transaction.
    pub fn add(&self, points: impl Iterator<Item = (usize, u64, Point)>) -> Result<()> {
        let transaction = self.0.unchecked_transaction()?;
        let mut upsert = self.0.prepare_cached(
            "INSERT INTO points VALUES (?, ?, ?, ?) ON CONFLICT
             DO UPDATE SET sum = sum + excluded.sum, times = times + excluded.times",
        )?;
        for (series, minute, Point { sum, times }) in points {
            upsert.execute([series as u64, minute, sum, times].map(u64::cast_signed))?;
        }
        Ok(transaction.commit()?)
    }

    pub fn total(&self) -> Result<u64> {
        let total: i64 = self
            .0
            .query_row("SELECT sum(sum) FROM points", [], |row| row.get(0))?;
        Ok(total.cast_unsigned())
    }

    pub fn history(&self, series: &Series) -> Result<Vec<Point>> {
        let mut select = self.0.prepare_cached(
            "SELECT minute, sum, times FROM points
             WHERE series = (SELECT id FROM names WHERE stat = ? AND key = ?)
             AND minute >= 0 AND minute < ?",
        )?;
        let mut rows = select.query(params![series.stat, series.key, MINUTES])?;
        let mut points = vec![Point::default(); MINUTES as usize];
        while let Some(row) = rows.next()? {
            let number = |column| row.get(column).map(i64::cast_unsigned);
            points[number(0)? as usize] = Point {
                sum: number(1)?,
                times: number(2)?,
            };
        }
        Ok(points)
    }

    pub fn top_ten(&self, stat: &str, minutes: &Range<u32>) -> Result<Vec<(String, u64)>> {
        let mut select = self.0.prepare_cached(
            "SELECT key, (SELECT sum(sum) FROM points
                          WHERE series = id AND minute >= ? AND minute < ?) AS total
             FROM names WHERE stat = ? ORDER BY total DESC, key LIMIT 10",
        )?;
        let rows = select.query_map(params![minutes.start, minutes.end, stat], |row| {
            Ok((row.get(0)?, row.get(1).map(i64::cast_unsigned)?))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}
