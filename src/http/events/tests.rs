//! The receipt in the committed file of format 1.

use crate::model::BrokerName;
use crate::testing::format_1::Fixture;
use crate::{ErrorKind, Query, Result, Store};

#[test]
fn a_repeated_request_gets_its_first_answer_and_counts_nothing() -> Result<()> {
    let fixture = Fixture::unpack();
    let store = Store::builder(&fixture.path).clock(&fixture.clock).open()?;
    let post = |body: &str, key: &str| {
        let broker = BrokerName::new("east", "live")?;
        super::ingest(&store.engine, broker, body.as_bytes(), Some(key.into()))
            .map(|outcome| outcome.accepted)
    };
    let first = r#"{"op":"put","topic":"orders","messages":90000000,"bytes":9000000000}"#;
    let other = r#"{"op":"put","topic":"orders","messages":4}"#;
    // A new receipt reads the oldest one by its age, to see whether it has expired.
    assert_eq!(post(other, "request-2")?, 1);
    assert_eq!(post(first, "request-1")?, 1);
    let refusal = post(other, "request-1").map_err(|error| error.kind());
    assert_eq!(refusal, Err(ErrorKind::Conflict));
    let baselines = store.reader().baselines(&Query::new().broker("live"))?;
    assert_eq!(baselines.put.now, 98_769_321 + 4);
    Ok(())
}
