//! The limits on stored series and on receipts.

use super::*;
use crate::{ErrorKind, Query, Reader};

fn sums(access: &Arc<Access>, stat: &str) -> Vec<(String, u64)> {
    let reader = Reader::new(Arc::clone(access), Default::default(), None);
    let page = reader
        .series(stat, &Query::new())
        .unwrap()
        .series
        .into_iter();
    page.map(|series| (series.key, series.figure.value.unwrap()))
        .collect()
}

#[test]
fn past_the_stored_limit_records_fold_events_are_refused_and_the_broker_stays_exact() {
    let (mut writer, access, _) = open();
    writer.limits.series = 2;
    writer
        .commit(&batch("S", &["a", "b", "c", "d"]), &[])
        .unwrap();
    writer
        .commit(&batch("BROKER_PUT_NUMS", &["c"]), &[])
        .unwrap();
    assert_eq!(writer.folded, 2);

    let refused = submit(&mut writer, batch("S", &["a", "e"]), None);
    assert!(
        matches!(&refused, WriteVerdict::Refused(error) if error.to_string().contains("limit of 2"))
    );
    assert!(matches!(
        submit(&mut writer, batch("S", &["b"]), None),
        WriteVerdict::Applied
    ));
    let expected = [("__overflow__", 10), ("a", 5), ("b", 10)];
    assert_eq!(
        sums(&access, "S"),
        expected.map(|(key, sum)| (key.to_owned(), sum))
    );
    assert_eq!(sums(&access, "BROKER_PUT_NUMS"), [("c".to_owned(), 5)]);
}

#[test]
fn a_receipt_is_kept_for_a_day_while_it_is_among_the_newest() {
    let (mut writer, access, clock) = open();
    writer.limits.receipts = 2;
    let mut send = |key, body| submit(&mut writer, batch("S", &["a"]), Some((key, body)));
    for key in ["first", "second", "third"] {
        assert!(matches!(send(key, 0), WriteVerdict::Applied));
    }
    assert!(matches!(
        send("second", 0),
        WriteVerdict::Repeated(super::Outcome { accepted: 3, .. })
    ));
    assert!(
        matches!(send("second", 1), WriteVerdict::Refused(error) if error.kind() == ErrorKind::Conflict)
    );
    assert!(matches!(send("first", 0), WriteVerdict::Applied));
    clock.advance(Duration::from_secs(86_400));
    assert!(matches!(
        send("third", 0),
        WriteVerdict::Repeated(super::Outcome { accepted: 3, .. })
    ));
    clock.advance(Duration::from_secs(1));
    assert!(matches!(send("third", 0), WriteVerdict::Applied));
    assert!(matches!(
        send("third", 0),
        WriteVerdict::Repeated(super::Outcome { accepted: 3, .. })
    ));
    assert_eq!(sums(&access, "S"), [("a".to_owned(), 25)]);
}
