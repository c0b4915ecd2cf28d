//! The server on a real filesystem that fills up.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, Instant};

use crate::program::{Server, json};

#[test]
#[ignore = "needs BROKERSTATS_SMALL_DISK to name a filesystem of a few MiB, which it fills; .ci/run mounts one"]
fn the_server_rides_out_a_full_filesystem() {
    let mount =
        std::env::var_os("BROKERSTATS_SMALL_DISK").expect("BROKERSTATS_SMALL_DISK is not set");
    let folder = tempfile::tempdir_in(mount).unwrap();
    let (db, filler) = (
        folder.path().join("stats.redb"),
        folder.path().join("filler"),
    );
    let server = Server::start(&db, &["--zone", "UTC"]);
    let put = |messages: u64| {
        format!("{{\"op\":\"put\",\"topic\":\"orders\",\"messages\":{messages}}}\n")
    };
    let total = || server.json("/api/v1/baselines")["put"]["now"].clone();
    assert_eq!(server.post(&put(100)).0, 200);

    let mut file = File::create(&filler).unwrap();
    let written = (0..16_384)
        .take_while(|_| file.write_all(&[1; 4_096]).is_ok())
        .count();
    assert!(written < 16_384, "the filesystem has more than 64 MiB free");
    drop(file);
    // Enough new keys that the pages which the file already has cannot take them.
    let keys = (0..2_000)
        .map(|key| format!("{{\"op\":\"add\",\"stat\":\"S\",\"key\":\"{key:0100}\",\"sum\":1}}\n"));
    let large = keys.collect::<String>() + &put(50);
    // A second later a small commit may fit into the file, and clear the failure.
    let degraded = (0..10).find_map(|_| {
        let (status, body) = server.post(&large);
        assert_eq!(status, 503, "{body}");
        Some(server.get("/health")).filter(|(status, _)| *status == 503)
    });
    assert!(degraded.unwrap().1.contains("No space left"));
    assert_eq!(server.get("/live").0, 200);
    assert_eq!(total(), 100);
    assert_eq!(json(&db, &["baselines"])["put"]["now"], 100);

    fs::remove_file(filler).unwrap();
    assert_eq!(server.post(&large).0, 200);
    assert_eq!(server.post(&put(25)).0, 200);
    assert_eq!(total(), 175);
    let deadline = Instant::now() + Duration::from_secs(30);
    while server.get("/health").0 != 200 {
        assert!(Instant::now() < deadline, "{}", server.get("/health").1);
        std::thread::sleep(Duration::from_millis(20));
    }
}
