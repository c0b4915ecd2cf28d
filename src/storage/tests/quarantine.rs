//! A damaged row in a write's way.

use redb::{ReadableTable, TableDefinition};

use super::super::{Level, MaintenanceOutcome, SealDelay, Selection, Slot};
use super::*;
use crate::error::ErrorKind;
use crate::model::CoverageKey;

fn flip_a_bit_in_the_first_row(access: &Access, table: &str) {
    let transaction = access
        .database
        .read()
        .as_ref()
        .unwrap()
        .begin_write()
        .unwrap();
    {
        let mut frames = transaction
            .open_table(TableDefinition::<&[u8], &[u8]>::new(table))
            .unwrap();
        let (key, mut value) = frames
            .first()
            .unwrap()
            .map(|(key, value)| (key.value().to_vec(), value.value().to_vec()))
            .unwrap();
        value[2] ^= 1;
        frames.insert(&key[..], &value[..]).unwrap();
    }
    transaction.commit().unwrap();
}

#[test]
fn recording_goes_on_past_a_damaged_frame_and_what_included_it_stays_an_error() {
    let (mut writer, access, clock) = open();
    submit(&mut writer, batch("HURT", &["k"]), None);
    submit(&mut writer, batch("WHOLE", &["k"]), None);
    flip_a_bit_in_the_first_row(&access, "minute_frames");
    for stat in ["HURT", "WHOLE"] {
        assert!(matches!(
            submit(&mut writer, batch(stat, &["k"]), None),
            WriteVerdict::Applied
        ));
    }
    assert!(writer.damage().unwrap().to_string().contains("2024-03-04"));

    let sum = |stat, level| {
        access.read(|snapshot| {
            let selection = Selection::all(
                snapshot.catalog.family(&broker(), stat).unwrap(),
                Kind::Counter,
            );
            let mut sum = 0;
            snapshot.scan(level, Slot::ALL, &selection, |_, _, point| sum += point.sum)?;
            Ok(sum)
        })
    };
    for _before_and_after_the_seals in 0..2 {
        for level in Level::ALL {
            assert_eq!(sum("HURT", level).unwrap_err().kind(), ErrorKind::Damaged);
            assert_eq!(sum("WHOLE", level).unwrap(), 10);
        }
        clock.advance(Duration::from_secs(40 * 86_400));
        while writer.run_maintenance(SealDelay::None).unwrap() == MaintenanceOutcome::Worked {}
    }
}

#[test]
fn recording_goes_on_past_a_damaged_name_and_a_damaged_span() {
    let (mut writer, access, _clock) = open();
    for second in (0..3).map(|turn| NOW_MS / 1_000 + turn) {
        let mut batch = batch("S", &["j", "k"]);
        batch.cover(
            CoverageKey::observed(&broker(), crate::model::Source::Recorder),
            second..second + 1,
        );
        assert!(matches!(
            submit(&mut writer, batch, None),
            WriteVerdict::Applied
        ));
        if second == NOW_MS / 1_000 {
            flip_a_bit_in_the_first_row(&access, "names");
            flip_a_bit_in_the_first_row(&access, "coverage");
        }
    }
    let mut sums = [0; 3];
    let read = access.read(|snapshot| {
        let selection = Selection::all(
            snapshot.catalog.family(&broker(), "S").unwrap(),
            Kind::Counter,
        );
        snapshot.totals(&selection, |n, point| sums[n as usize] += point.sum)
    });
    read.unwrap();
    assert_eq!(sums, [15, 15, 0]);
}

#[test]
fn damage_keeps_only_the_names_beside_it_from_being_reclaimed() {
    const DAY: Duration = Duration::from_secs(86_400);
    let count = |writer: &mut Writer, broker: &str, stat: &str, day: i64| {
        let family = Arc::new(Family {
            broker: BrokerName::new("c", broker).unwrap(),
            stat: stat.into(),
            kind: Kind::Counter,
        });
        let (mut batch, at_ms) = (Batch::default(), NOW_MS + day * 86_400_000);
        batch.count(&Series::new(family, "k"), at_ms, Point::new(5, 2));
        submit(writer, batch, None);
    };
    let maintain = |writer: &mut Writer| {
        while writer.run_maintenance(SealDelay::None).unwrap() == MaintenanceOutcome::Worked {}
    };
    // The search meets a damaged frame, and only the removal meets a damaged total.
    for table in ["minute_frames", "totals"] {
        let (mut writer, access, clock) = open_with(Options {
            keep: [Some(2 * DAY); 3],
            ..Options::default()
        });
        count(&mut writer, "hurt", "HURT", 0);
        count(&mut writer, "hurt", "WHOLE", 0);
        count(&mut writer, "retired", "WHOLE", 0);
        clock.advance(DAY);
        maintain(&mut writer);

        clock.advance(40 * DAY);
        if table == "minute_frames" {
            count(&mut writer, "hurt", "HURT", 41);
        }
        count(&mut writer, "young", "HURT", 41);
        flip_a_bit_in_the_first_row(&access, table);
        maintain(&mut writer);

        let catalog = writer.catalog();
        let stats = Vec::from_iter(catalog.stats.iter().map(|it| &*it.name));
        let brokers = Vec::from_iter(catalog.brokers.iter().map(|it| it.name().name()));
        assert_eq!(stats, ["HURT"], "{table}");
        assert_eq!(brokers, ["hurt", "young"], "{table}");
    }
}
