//! The files that the program leaves: who may read them, and that no draft stays.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use super::*;
use crate::program::run;

/// The program, run by a shell after `set_up`.
fn spawn_after(set_up: &str, db: &Path, arguments: &[&str]) -> Child {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{set_up}; exec \"$@\""), "sh"]);
    shell.arg(env!("CARGO_BIN_EXE_brokerstats")).args(arguments);
    let shell = shell.arg("--db").arg(db).stdout(Stdio::null());
    shell.spawn().unwrap()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn new_stores_and_copies_are_closed_to_other_users_whatever_the_umask() {
    let scene = Scene::new();
    let succeed = |db, arguments: &[&str]| {
        let status = spawn_after("umask 0", db, arguments).wait().unwrap();
        assert!(status.success());
    };
    let log = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/stats-log/5.3.3.log"
    );
    let [new, empty] = ["new", "empty"].map(|name| scene.folder.path().join(name));
    fs::write(&empty, "").unwrap();
    fs::set_permissions(&empty, fs::Permissions::from_mode(0o666)).unwrap();
    for db in [&new, &empty] {
        succeed(db, &["import", log, "--zone", "UTC"]);
        assert_eq!(mode(db), 0o640);
    }
    for (store, copy) in [(0o666, 0o640), (0o644, 0o640), (0o600, 0o600)] {
        fs::set_permissions(&scene.db, fs::Permissions::from_mode(store)).unwrap();
        for job in ["backup", "salvage"] {
            succeed(&scene.db, &[job, scene.copy.to_str().unwrap(), "--force"]);
            assert_eq!((mode(&scene.copy), mode(&scene.db)), (copy, store));
        }
    }
}

/// Starts a backup that has made its draft, and waits for a store that is locked.
fn waiting_backup(scene: &Scene, set_up: &str) -> (Child, redb::Database) {
    let lock = redb::Database::open(&scene.db).unwrap();
    let mut child = spawn_after(set_up, &scene.db, &["backup", scene.copy.to_str().unwrap()]);
    while scene.files() == 1 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    (child, lock)
}

fn send(signal: i32, child: &Child) {
    let script = format!("kill -{signal} {}", child.id());
    let status = Command::new("sh").args(["-c", &script]).status();
    assert!(status.unwrap().success());
}

#[test]
fn a_backup_that_a_signal_ends_leaves_no_draft() {
    for signal in [2, 15] {
        let scene = Scene::new();
        let (mut child, _lock) = waiting_backup(&scene, ":");
        send(signal, &child);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(scene.files(), 1);
    }
}

#[test]
fn a_backup_under_nohup_outlives_its_terminal() {
    let scene = Scene::new();
    let (mut child, lock) = waiting_backup(&scene, "trap '' HUP");
    send(1, &child);
    drop(lock);
    assert!(child.wait().unwrap().success());
    assert!(figures(&scene.copy).unwrap() == *TRUTH);
}

#[test]
fn a_backup_removes_the_draft_of_a_killed_one_but_not_of_a_running_one() {
    let scene = Scene::new();
    let (mut child, lock) = waiting_backup(&scene, ":");
    child.kill().unwrap();
    child.wait().unwrap();
    drop(lock);
    assert_eq!(scene.files(), 2);

    let other = scene.folder.path().join("other.redb");
    let mut codes = Vec::new();
    let job = Maintenance::new(&scene.db).on_progress(|progress| {
        if progress.done == 0 {
            codes.push(run(&scene.db, &["backup", other.to_str().unwrap(), "--force"]).code);
        }
    });
    job.backup(&scene.copy).unwrap();
    assert!(!codes.is_empty() && codes.iter().all(|code| *code == Some(0)));
    assert_eq!(scene.files(), 3);
}
