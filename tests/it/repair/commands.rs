//! The commands, on files that are sound, damaged and not stores at all.

use brokerstats::ErrorKind;

use super::*;
use crate::program::{json, run};

#[test]
fn the_commands_lead_from_damage_to_a_sound_store() {
    let scene = Scene::new();
    let copy = scene.copy.to_str().unwrap();
    assert!(run(&scene.db, &["verify"]).out.starts_with("sound: "));
    assert_eq!(run(&scene.db, &["backup", copy]).code, Some(0));
    assert!(run(&scene.db, &["backup", copy]).err.contains("--force"));
    assert!(run(&scene.copy, &["compact"]).out.starts_with("compacted "));

    scene.spoil("hour_tiles", place(2, 1, 0, 0));
    let verified = run(&scene.db, &["verify", "--format", "json"]);
    let found: serde_json::Value = serde_json::from_str(&verified.out).unwrap();
    assert_eq!(verified.code, Some(1));
    assert_eq!(found["damage"][0]["from"], "2025-02-01T00:00:00+08:00");
    assert_eq!(
        json(&scene.db, &["salvage", copy, "--force"])["lost"][0]["level"],
        "hours"
    );
    assert_eq!(run(&scene.copy, &["verify"]).code, Some(0));
}

#[test]
fn a_panic_inside_redb_is_not_printed() {
    let scene = Scene::new();
    let mut bytes = SAMPLE.clone();
    for page in bytes.chunks_mut(4_096).skip(1) {
        page[2..4].fill(0xff);
    }
    fs::write(&scene.db, bytes).unwrap();
    let finished = run(&scene.db, &["info"]);
    assert_eq!(
        (finished.code, finished.err.lines().count()),
        (Some(1), 1),
        "{finished:?}"
    );
    assert!(finished.err.contains("damaged") && !finished.err.contains("panicked"));
}

#[test]
fn a_foreign_truncated_or_newer_file_is_refused_by_all_and_left_alone() {
    let scene = Scene::new();
    let copy = scene.copy.to_str().unwrap();
    scene.edit("meta", |rows| {
        let (key, value) = rows.iter_mut().find(|row| row.0 == b"migrations").unwrap();
        value.truncate(value.len() - 4);
        value[1] += 1;
        value.extend(b"\x04next");
        value.extend(crc32fast::hash(&[b"meta", &key[..], value].concat()).to_le_bytes());
    });
    let newer = scene.bytes();
    fs::remove_file(&scene.db).unwrap();
    let other = redb::Database::create(&scene.db).unwrap();
    let transaction = other.begin_write().unwrap();
    transaction
        .open_table(TableDefinition::<u64, u64>::new("theirs"))
        .unwrap();
    transaction.commit().unwrap();
    drop(other);

    let foreign = "not a brokerstats store";
    let mut files = vec![
        (newer, "upgrade brokerstats"),
        (scene.bytes(), foreign),
        (b"\n".to_vec(), foreign),
        (vec![0; 8_192], foreign),
        (b"topic,count\n".repeat(999), foreign),
        (SAMPLE[..8].to_vec(), foreign),
    ];
    let lengths = [
        9,
        31,
        319,
        320,
        4_096,
        8_192,
        SAMPLE.len() / 2,
        SAMPLE.len() - 1,
    ];
    files.extend(lengths.map(|length| (SAMPLE[..length].to_vec(), "damaged")));
    for (bytes, cause) in files {
        fs::write(&scene.db, &bytes).unwrap();
        for error in [
            Store::builder(&scene.db).open().err(),
            Reader::open(&scene.db).err(),
        ] {
            let error = error.unwrap_or_else(|| panic!("{} bytes were opened", bytes.len()));
            assert!(
                matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Incompatible),
                "{error}"
            );
            assert!(
                error.to_string().contains(cause),
                "{} bytes: {error}",
                bytes.len()
            );
        }
        let mut commands = vec![
            vec!["info"],
            vec!["verify"],
            vec!["compact"],
            vec!["backup", copy],
        ];
        commands.push(vec!["serve", "--listen", "127.0.0.1:0"]);
        commands.extend((cause != "damaged").then(|| vec!["salvage", copy]));
        for command in commands {
            let finished = run(&scene.db, &command);
            assert!(
                finished.code == Some(1) && finished.err.contains(cause),
                "{command:?}: {finished:?}"
            );
            assert!(scene.bytes() == bytes && scene.files() == 1, "{command:?}");
        }
    }

    for length in (1..SAMPLE.len()).step_by(1_024) {
        fs::write(&scene.db, &SAMPLE[..length]).unwrap();
        assert!(Store::builder(&scene.db).open().is_err() && Reader::open(&scene.db).is_err());
        assert!(scene.bytes() == SAMPLE[..length]);
    }
    fs::remove_file(&scene.db).unwrap();
    for command in [
        &["verify"][..],
        &["compact"],
        &["backup", copy],
        &["salvage", copy],
    ] {
        assert!(run(&scene.db, command).err.contains("there is no store"));
        assert_eq!(scene.files(), 0);
    }
}
