//! The rows that `cargo test` compares ours with are still those of the real `BrokerStatsManager`.

use std::fs;
use std::path::Path;

use crate::release::{Release, home};

fn assert_fixture_is_real(release: Release, file: &str) {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/parity");
    let (kept, made) = (
        fixtures.join(file),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(file),
    );
    let home = home();
    let mut java = release.java(home.path(), "StatsParity");
    let output = java
        .arg(fixtures.join("calls.txt"))
        .arg(&made)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        fs::read(&made).unwrap() == fs::read(&kept).unwrap(),
        "RocketMQ's rows have changed: diff {kept:?} {made:?}"
    );
}

#[test]
fn the_kept_rows_are_those_of_rocketmq_4() {
    assert_fixture_is_real(Release::V4, "4.9.7.txt");
}

#[test]
fn the_kept_rows_are_those_of_rocketmq_5() {
    assert_fixture_is_real(Release::V5, "5.3.3.txt");
}
