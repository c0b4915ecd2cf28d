//! Backup and compaction of sound stores.

use std::sync::atomic::{AtomicBool, Ordering};

use brokerstats::ErrorKind;

use super::*;

#[test]
fn beside_a_busy_writer_backup_and_verify_work_and_other_writers_are_refused() {
    let scene = Scene::new();
    let (store, clock) = scene.open();
    let broker = store.broker("broker-a").unwrap();
    let is_done = AtomicBool::new(false);
    let copies = std::thread::scope(|scope| {
        let copier = scope.spawn(|| {
            let copy = |_| {
                let sound = scene.job().verify().map(|found| found.damage);
                (sound, scene.job().overwrite(true).backup(&scene.copy))
            };
            let copies = [1, 2, 3].map(copy);
            is_done.store(true, Ordering::Relaxed);
            copies
        });
        while !is_done.load(Ordering::Relaxed) && !copier.is_finished() {
            broker.put("topic-1", 3, 300);
            clock.advance(HOUR / 3);
            store.flush(PATIENCE).unwrap();
        }
        copier.join().unwrap()
    });
    for (damage, backup) in copies {
        assert_eq!(damage.unwrap(), []);
        assert!(backup.unwrap().bytes > 0);
    }
    let lifetime = |reader: Reader| reader.baselines(&Query::new()).unwrap().put.now;
    scene.job().overwrite(true).backup(&scene.copy).unwrap();
    assert_eq!(
        lifetime(Reader::open(&scene.copy).unwrap()),
        lifetime(store.reader())
    );

    let over_it = Maintenance::new(&scene.copy).overwrite(true);
    for refused in [
        Store::builder(&scene.db).open().err(),
        scene.job().compact().err(),
        scene.job().overwrite(true).salvage(&scene.copy).err(),
        over_it.backup(&scene.db).err(),
    ] {
        let error = refused.unwrap();
        assert!(error.kind() == ErrorKind::InUse && error.to_string().contains("in use"));
    }
    assert_eq!(scene.files(), 2);
}

#[test]
fn a_killed_writers_file_is_verified_and_copied_without_a_change() {
    let scene = Scene::killed();
    let killed = scene.bytes();
    assert_eq!(scene.damage(), [""; 0]);
    scene.job().backup(&scene.copy).unwrap();
    assert!(figures(&scene.copy).unwrap() == *TRUTH && scene.bytes() == killed);
}

#[test]
fn a_backup_replaces_nothing_by_accident() {
    let scene = Scene::new();
    // The name is taken while the copy is being made.
    let racing = scene
        .job()
        .on_progress(|_| fs::write(&scene.copy, "mine").unwrap());
    assert_eq!(
        racing.backup(&scene.copy).unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(
        scene.job().backup(&scene.copy).unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(
        (fs::read(&scene.copy).unwrap(), scene.files()),
        (b"mine".into(), 2)
    );

    let mut aliases = vec![scene.db.clone()];
    #[cfg(unix)]
    {
        aliases.extend(["hard", "soft"].map(|name| scene.folder.path().join(name)));
        fs::hard_link(&scene.db, &aliases[1]).unwrap();
        std::os::unix::fs::symlink(&scene.db, &aliases[2]).unwrap();
    }
    for alias in aliases {
        let error = scene.job().overwrite(true).backup(alias).unwrap_err();
        assert!(error.to_string().contains("the store itself"), "{error}");
    }
    assert!(scene.bytes() == *SAMPLE);
}

#[test]
fn a_progress_callback_that_panics_is_dropped_and_the_job_ends() {
    let (scene, mut calls) = (Scene::new(), 0);
    let job = Maintenance::new(&scene.db).on_progress(|_| {
        calls += 1;
        assert!(calls < 3);
    });
    assert!(job.verify().unwrap().is_sound());
    assert_eq!(calls, 3);
}

#[test]
fn compaction_seals_and_shrinks_and_keeps_the_figures() {
    let scene = Scene::new();
    scene.edit("minute_frames", |rows| assert!(!rows.is_empty()));
    let before = scene.bytes().len() as u64;
    let sizes = scene.job().compact().unwrap();
    assert_eq!(
        (sizes.bytes_before, sizes.bytes_after),
        (before, scene.bytes().len() as u64)
    );
    assert!(sizes.bytes_after < before);
    let figures = figures(&scene.db).unwrap();
    assert!(
        figures
            .iter()
            .all(|(place, figure)| TRUTH[place] == *figure)
    );
    assert!(
        TRUTH
            .keys()
            .all(|place| place.1 < 2 || figures.contains_key(place))
    );
    assert_eq!(scene.damage(), [""; 0]);
    scene.edit("minute_frames", |rows| assert!(rows.is_empty()));
}
