//! Readers that stop half-way. A progress callback that does the writer's work holds the reader
//! still meanwhile, as SIGSTOP would.

use brokerstats::ErrorKind;

use super::*;

/// Enough commits to write several times `LARGEST_FILE`.
const COMMITS: u64 = 600;
const LARGEST_FILE: usize = 12 << 20;

/// Runs `pause` once, when the job has read its first rows.
fn pausing<'a>(scene: &Scene, pause: impl FnOnce() + Send + 'a) -> Maintenance<'a> {
    let mut pause = Some(pause);
    Maintenance::new(&scene.db).on_progress(move |progress| {
        if let Some(pause) = pause.take_if(|_| progress.done > 0) {
            pause();
        }
    })
}

fn lifetime_puts(db: &Path) -> u64 {
    let reader = Reader::open(db).unwrap();
    reader.baselines(&Query::new()).unwrap().put.now
}

#[test]
fn a_writer_starts_while_a_killed_writers_file_is_verified_or_copied() {
    for is_backup in [false, true] {
        let scene = Scene::killed();
        let mut opened = None;
        let job = pausing(&scene, || opened = Some(scene.try_open().map(drop)));
        if is_backup {
            job.backup(&scene.copy).unwrap();
            assert!(figures(&scene.copy).unwrap() == *TRUTH);
        } else {
            assert_eq!(job.verify().unwrap().damage, []);
        }
        opened.unwrap().unwrap();
    }
}

#[test]
fn a_writer_that_a_salvage_keeps_out_names_it() {
    for scene in [Scene::new(), Scene::killed()] {
        let mut refused = None;
        let job = pausing(&scene, || refused = scene.try_open().err());
        job.salvage(&scene.copy).unwrap();
        let error = refused.unwrap();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::InUse);
        assert!(
            message.contains("`brokerstats salvage`") && !message.contains("another writer"),
            "{message}"
        );
    }
}

#[test]
fn a_paused_verify_does_not_let_a_running_writers_file_grow_and_still_passes() {
    let scene = Scene::new();
    let (store, clock) = scene.open();
    let job = pausing(&scene, || commit_puts(&store, &clock, COMMITS));
    assert_eq!(job.verify().unwrap().damage, []);
    let size = scene.bytes().len();
    assert!(size <= LARGEST_FILE, "{size}");
    assert!(lifetime_puts(&scene.db) > lifetime_puts(&Scene::new().db));
}

#[test]
fn a_backup_that_is_paused_while_writers_come_and_go_bounds_the_file_and_is_right() {
    for (scene, writers) in [(Scene::killed(), 1), (Scene::new(), 20)] {
        let before = lifetime_puts(&scene.db);
        let job = pausing(&scene, || {
            for _ in 0..writers {
                let (store, clock) = scene.open();
                commit_puts(&store, &clock, COMMITS / writers);
                store.close(PATIENCE).unwrap();
            }
        });
        job.backup(&scene.copy).unwrap();
        let size = scene.bytes().len();
        assert!(size <= LARGEST_FILE, "{size}");
        let after = before + COMMITS * PUTS_PER_COMMIT;
        assert_eq!(lifetime_puts(&scene.db), after);
        assert!([before, after].contains(&lifetime_puts(&scene.copy)));
    }
}

#[test]
fn compaction_does_not_wait_for_a_paused_verify() {
    let scene = Scene::new();
    let mut compacted = None;
    let job = pausing(&scene, || compacted = Some(scene.job().compact()));
    assert_eq!(job.verify().unwrap().damage, []);
    compacted.unwrap().unwrap();
}

#[test]
fn damage_is_not_mistaken_for_the_work_of_a_running_writer() {
    let scene = Scene::new();
    scene.flip_in_row("minute_tiles", place(2, 2, 21, 0));
    let expected = scene.damage();
    let (store, clock) = scene.open();
    let job = Maintenance::new(&scene.db).on_progress(|progress| {
        if progress.done == 1 {
            commit_puts(&store, &clock, 1);
        }
    });
    let found = job.verify().unwrap().damage;
    assert!(expected[0].contains("from 2025-02-02T21:00:00+08:00 to 2025-02-02T22"));
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.to_string())),
        expected
    );
}
