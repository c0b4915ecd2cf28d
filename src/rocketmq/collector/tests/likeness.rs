//! The scripted broker is given the captured requests, and must answer as the real ones did.

use std::fs;
use std::path::Path;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::*;
use crate::rocketmq::wire::{Frame, read_frame};

/// The scripted reply and the real one.
async fn replay(node: &Node, release: &str, case: &str) -> [Frame; 2] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/frames");
    let read = |side| fs::read(folder.join(format!("{release}/{case}.{side}.bin"))).unwrap();
    let mut stream = TcpStream::connect(node.address()).await.unwrap();
    stream.write_all(&read("req")).await.unwrap();
    let scripted = read_frame(&mut stream, 1 << 20).await.unwrap().unwrap();
    [scripted, Frame::decode(&read("resp")).unwrap()]
}

#[tokio::test]
async fn the_scripted_broker_finds_the_captured_offsets_by_time() {
    for (version, release, first_ms) in [
        (V4, "4.9.8", 1_798_180_474_000),
        (V5, "5.3.3", 1_798_180_519_000),
    ] {
        let node = Node::start("broker-a", version, 0);
        node.messages().set_queues("empty", 1);
        node.messages().set_queues("orders", 1);
        node.messages().send("orders", 0, 10, first_ms);
        node.messages().send("orders", 0, 7, first_ms + 11_000);
        for case in [
            "before-first",
            "gap-early",
            "gap-late",
            "after-last",
            "empty-queue",
        ] {
            let [scripted, real] =
                replay(&node, release, &format!("by-time/029-{case}.json")).await;
            assert_eq!(
                (scripted.opaque, scripted.fields),
                (real.opaque, real.fields),
                "{release} {case}"
            );
        }
    }
}

#[tokio::test]
async fn the_scripted_broker_accepts_and_refuses_the_captured_signatures() {
    for (version, release) in [(V4, "4.9.8"), (V5, "5.3.3")] {
        let node = Node::start("broker-a", version, 0);
        node.messages().set_queues("tags", 1);
        node.process().account = Some(("test-reader", "throwaway-secret"));
        for case in [
            "028-signed.json",
            "028-signed.rocketmq",
            "028-bad-signature.rocketmq",
            "028-unknown-key.json",
            "028-unsigned.json",
            "202-signed-with-body-and-token.json",
        ] {
            let [scripted, real] = replay(&node, release, &format!("acl/{case}")).await;
            assert_eq!(scripted.code, real.code, "{release} {case}");
            assert!(real.remark.starts_with(&scripted.remark), "{}", real.remark);
        }
    }
}
