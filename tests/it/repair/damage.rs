//! Damage in chosen rows: what readers, `verify` and `salvage` make of it.

use brokerstats::ErrorKind;

use super::*;

#[test]
fn a_flipped_bit_in_a_tile_names_its_range_and_the_rest_still_answers() {
    let scene = Scene::new();
    scene.spoil("minute_tiles", place(2, 2, 21, 0));
    let reader = Reader::open(&scene.db).unwrap();
    let minutes = |hour| {
        Query::new()
            .from(at(hour))
            .to(at(hour + 1))
            .step(Step::Minute)
    };
    let error = reader.history(PUTS, &minutes(93)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
    let named = "TOPIC_PUT_NUMS of DefaultCluster/broker-a: the minutes of 2025-02-02, hour 21";
    assert!(error.to_string().contains(named), "{error}");
    for (stat, hour) in [(PUTS, 90), (PUTS, 96), ("TOPIC_PUT_SIZE", 93), (DEPTH, 93)] {
        assert!(reader.history(stat, &minutes(hour)).unwrap().total.value > Some(0));
    }
    assert_eq!(
        scene.damage(),
        [
            "TOPIC_PUT_NUMS of DefaultCluster/broker-a: minutes from 2025-02-02T21:00:00+08:00 \
          to 2025-02-02T22:00:00+08:00: unreadable rows in `minute_tiles`"
        ]
    );

    let (salvaged, figures) = scene.salvage();
    let lost: Vec<_> = salvaged
        .lost
        .iter()
        .map(|it| (it.level, it.from.map(Into::into)))
        .collect();
    assert_eq!(lost, [(Some("minutes"), Some(at(93)))]);
    let mut coarser = TRUTH.iter().filter(|(place, _)| place.1 > 0);
    assert!(coarser.all(|(place, figure)| figures[place] == *figure));
}

#[test]
fn a_flipped_key_is_an_error_and_not_a_zero() {
    let scene = Scene::new();
    let mut key = Vec::new();
    scene.edit("minute_tiles", |rows| {
        key = rows
            .iter()
            .find(|row| place(2, 2, 21, 0)(&row.0))
            .unwrap()
            .0
            .clone();
    });
    for bit in 0..key.len() * 8 {
        let mut bytes = SAMPLE.clone();
        let start = bytes
            .windows(key.len())
            .position(|held| held == key)
            .unwrap();
        bytes[start + bit / 8] ^= 1 << (bit % 8);
        fs::write(&scene.db, bytes).unwrap();
        let query = Query::new().from(at(93)).to(at(94)).step(Step::Minute);
        let answer = Reader::open(&scene.db).unwrap().history(PUTS, &query);
        assert!(
            answer.is_err(),
            "bit {bit} gave {:?}",
            answer.unwrap().total
        );
    }
}

#[test]
fn levels_that_do_not_add_up_are_found_although_every_checksum_passes() {
    for (table, choose, expected) in [
        (
            "minute_tiles",
            place(2, 2, 21, 0),
            "hours from 2025-02-02T21:00:00+08:00 to 2025-02-02T22",
        ),
        (
            "day_frames",
            place(2, 2, 0, 0),
            "days from 2025-02-02T00:00:00+08:00 to 2025-02-03T00",
        ),
        ("day_tiles", place(1, 1, 0, 0), "lifetime totals differ"),
    ] {
        let scene = Scene::new();
        scene.edit(table, |rows| rows.retain(|(key, _)| !choose(key)));
        let damage = scene.damage();
        assert!(
            damage[0].starts_with(PUTS) && damage[0].contains(expected),
            "{damage:?}"
        );
        let refused = scene.job().backup(&scene.copy).unwrap_err();
        assert_eq!((refused.kind(), scene.files()), (ErrorKind::Damaged, 1));
    }
    let scene = Scene::new();
    scene.edit("hour_frames", Vec::clear);
    assert!(scene.damage().iter().any(|line| line.starts_with(DEPTH)));
    let scene = Scene::new();
    scene.edit("keys", |rows| drop(rows.remove(3)));
    assert!(scene.damage()[0].ends_with("series and their names do not match"));
}

#[test]
fn what_can_be_derived_is_rebuilt_exactly() {
    for table in [
        "hour_frames",
        "day_frames",
        "totals",
        "names",
        "keys",
        "days",
    ] {
        let scene = Scene::new();
        scene.spoil(table, |_| true);
        assert!(!scene.damage().is_empty(), "{table}");
        let (salvaged, figures) = scene.salvage();
        assert!(
            figures == *TRUTH && !salvaged.rebuilt.is_empty(),
            "{table}: {salvaged:?}"
        );
    }
}

#[test]
fn what_cannot_be_derived_reads_as_expired_or_unobserved() {
    for tables in [
        &["minute_frames"][..],
        &["hour_tiles"],
        &["day_tiles"],
        &["coverage"],
        &["minute_tiles", "hour_tiles", "hour_frames"],
        &["hour_tiles", "day_tiles"],
    ] {
        let scene = Scene::new();
        tables.iter().for_each(|table| scene.spoil(table, |_| true));
        let (salvaged, figures) = scene.salvage();
        assert!(figures != *TRUTH && !salvaged.lost.is_empty(), "{tables:?}");
    }
}

#[test]
fn lost_names_and_settings_are_replaced_and_the_figures_kept() {
    let scene = Scene::new();
    for table in ["names", "keys", "brokers", "meta"] {
        scene.spoil(table, |_| true);
    }
    let refused = scene.job().salvage(&scene.copy).unwrap_err();
    assert!(refused.to_string().contains("--zone"), "{refused}");
    scene
        .job()
        .fallback_zone("Asia/Shanghai")
        .salvage(&scene.copy)
        .unwrap();
    let figures = figures(&scene.copy).unwrap();
    assert!(
        TRUTH
            .iter()
            .all(|(place, figure)| figures.get(place) == Some(figure))
    );
    let page = Reader::open(&scene.copy)
        .unwrap()
        .series(PUTS, &Query::new());
    assert_eq!(page.unwrap().series[0].key, "__lost_0__");
}

#[test]
fn a_quarantined_frame_is_listed_and_salvage_resolves_it() {
    let scene = Scene::new();
    scene.spoil("minute_frames", place(2, 3, 3, 2));
    let (store, _clock) = scene.open();
    store.broker("broker-a").unwrap().put("topic-0", 1, 1);
    store.close(PATIENCE).unwrap();
    let damage = scene.damage();
    assert!(
        damage[0].contains("03:02:00") && damage[0].ends_with("quarantined"),
        "{damage:?}"
    );
    scene.job().salvage(&scene.copy).unwrap();
    let minute = at(LAST_HOUR) + Duration::from_secs(120);
    let query = Query::new()
        .from(minute)
        .to(at(LAST_HOUR + 1))
        .step(Step::Minute);
    let history = Reader::open(&scene.copy).unwrap().history(PUTS, &query);
    assert_eq!(history.unwrap().points[0].coverage.observed_seconds, 0);
}

#[test]
fn no_flipped_bit_in_a_tile_gives_a_figure_even_where_it_still_decodes() {
    let scene = Scene::new();
    let minutes = Query::new().from(at(93)).to(at(94)).step(Step::Minute);
    for bit in 0..40 {
        let flip = || {
            scene.edit("minute_tiles", |rows| {
                let (_, value) = rows
                    .iter_mut()
                    .find(|row| place(2, 2, 21, 0)(&row.0))
                    .unwrap();
                value[1 + bit / 8] ^= 1 << (bit % 8);
            })
        };
        flip();
        let answer = Reader::open(&scene.db).unwrap().history(PUTS, &minutes);
        assert_eq!(answer.unwrap_err().kind(), ErrorKind::Damaged, "bit {bit}");
        flip();
    }
}
