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
