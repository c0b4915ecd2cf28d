//! How it gets there.

use super::*;
use crate::export::remote_write::headers::Authorization;
use crate::secret::Secret;
use crate::store::Status;

#[test]
fn failures_are_retried_with_growing_pauses_and_the_same_bytes() {
    let rig = Rig::new();
    rig.put(-1, 7);
    rig.mock.answer_with(&[500, 503, 502, 429]);
    let mut sender = rig.sender();
    let pauses = [(); 4].map(|()| drain(&mut sender).as_millis());
    assert_eq!(pauses, [500, 1_000, 2_000, 90_000]);
    rig.pass(5 * MINUTE);
    assert_eq!(
        (rig.health().backlog_minutes, rig.store.health().status),
        (35, Status::Ok)
    );
    assert!(rig.health().error.unwrap().contains("429"));
    drain(&mut sender);
    assert_eq!(
        rig.samples(ORDERS),
        (-1..5).map(|minute| (minute, 7.0)).collect::<Vec<_>>()
    );
    assert_eq!(
        (rig.health().backlog_minutes, rig.health().error),
        (0, None)
    );
    let requests = &rig.mock.log.lock().requests;
    assert!(requests[..5].iter().all(|request| *request == requests[0]));
    for header in [
        "content-encoding: snappy",
        "content-type: application/x-protobuf",
        "x-prometheus-remote-write-version: 0.1.0",
        "user-agent: brokerstats/",
    ] {
        assert!(requests[0].0.contains(header), "{header}");
    }
}

#[test]
fn a_crash_at_any_request_resends_that_request_alone_and_leaves_no_hole() {
    let rig = Rig::new();
    rig.submit(|batch| {
        (0..600).for_each(|topic| rig.count(batch, &format!("t{topic}"), -30, topic + 1))
    });
    rig.sender().step();
    rig.pass(HOUR);
    loop {
        rig.mock.answer_with(&[500]);
        if drain(&mut rig.sender()) == span(1) {
            break;
        }
        rig.submit(|batch| rig.count(batch, "t0", -30, 1));
        rig.sender().step();
    }
    let series = rig.mock.series();
    assert_eq!(series.len(), 600);
    for samples in series.values() {
        assert!(
            samples
                .iter()
                .map(|(end, _)| (end - NOON) / MINUTE)
                .eq(-29..=60)
        );
        assert!(samples.is_sorted_by(|a, b| a.1 <= b.1));
    }
    let requests = &rig.mock.log.lock().requests;
    assert!(requests.len() > 12 && requests.chunks(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn a_minute_that_is_rejected_alone_is_not_retried_but_counted() {
    for statuses in [&[400, 400][..], &[403, 204, 403], &[413, 413]] {
        let rig = Rig::new();
        rig.put(-30, 7);
        rig.mock.answer_with(statuses);
        drain(&mut rig.sender());
        let rest: Vec<_> = (-29..0).map(|minute| (minute, 7.0)).collect();
        assert_eq!(rig.samples(ORDERS), rest, "{statuses:?}");
        assert_eq!(rig.health().rejected_minutes, 1);
    }
}

#[test]
fn a_wrong_token_or_path_holds_the_backlog_until_it_is_put_right() {
    for status in [301, 401, 403, 404] {
        let rig = Rig::new();
        rig.put(-30, 7);
        rig.mock.answer_with(&[status; 4]);
        let mut sender = rig.sender();
        for _ in 0..3 {
            drain(&mut sender);
            assert!(
                rig.health()
                    .error
                    .unwrap()
                    .contains("check the URL and the credentials")
            );
        }
        assert!(
            rig.mock.log.lock().requests[1..]
                .iter()
                .all(|(_, body)| *body == [0])
        );
        drain(&mut sender);
        assert_eq!(
            (rig.samples(ORDERS).len(), rig.health().rejected_minutes),
            (30, 0)
        );
    }
}

#[test]
fn a_token_file_is_read_afresh_and_labels_are_added_in_order() {
    let (rig, file) = (Rig::new(), tempfile::NamedTempFile::new().unwrap());
    rig.put(-1, 7);
    std::fs::write(&file, "old\n").unwrap();
    let token = Authorization::Bearer(Secret::File(file.path().into()));
    let receiver = Receiver::new(&rig.mock.url, Some(token), None).unwrap();
    let labels = ExtraLabels::parse(&["site=paris".into(), "Az=1".into()]).unwrap();
    std::fs::write(&file, "new\n").unwrap();
    drain(&mut rig.sender_to(receiver, labels));
    assert_eq!(
        rig.samples("1 brokerstats_topic_put_messages_total b c paris orders"),
        [(-1, 7.0)]
    );
    assert!(
        rig.mock.log.lock().requests[0]
            .0
            .contains("authorization: Bearer new\r\n")
    );
}

#[test]
fn secrets_in_the_url_are_sent_but_not_shown_and_keep_the_cursor() {
    let rig = Rig::new();
    rig.put(-1, 7);
    drain(&mut rig.sender());
    rig.pass(MINUTE);
    let url = rig.mock.url.replace("//", "//me:p%40ss@") + "?token=hush";
    let receiver = Receiver::new(&url, None, None).unwrap();
    assert_eq!(format!("{receiver}/write"), rig.mock.url);
    drain(&mut rig.sender_to(receiver, ExtraLabels::default()));
    assert_eq!(rig.samples(ORDERS), [(-1, 7.0), (0, 7.0)]);
    let head = &rig.mock.log.lock().requests[1].0;
    assert!(
        head.starts_with("POST /write?token=hush ") && head.contains("Basic bWU6cEBzcw=="),
        "{head}"
    );
}

#[test]
fn the_cursor_keeps_its_bytes() {
    let cursor = super::super::cursor::Cursor {
        minutes: 60..120,
        next: Some((1, 2, 256)),
        request: vec![7, 255],
    };
    let bytes = crate::storage::record::encode(&cursor).unwrap();
    assert_eq!(bytes, [120, 240, 1, 1, 2, 251, 0, 1, 2, 7, 255]);
}
