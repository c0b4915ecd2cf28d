//! The fuzzing entry points for RocketMQ's protocol.

use serde_json::Value;

use crate::rocketmq::wire::{Credentials, Frame, fastjson};

/// Decodes a frame. A frame that decodes must survive a round trip, and pass once it is signed.
pub fn remoting(bytes: &[u8]) {
    let _ = Frame::decode(bytes);
    // Random bytes seldom have both lengths right, so they are also tried as a bare header. The
    // first byte chooses its encoding.
    let Some((encoding, header)) = bytes.split_first() else {
        return;
    };
    let [_, high, middle, low] = (header.len() as u32).to_be_bytes();
    let content = [&[encoding % 2, high, middle, low], header].concat();
    if let Ok(mut frame) = Frame::from_content(content) {
        assert_eq!(Frame::decode(&frame.encode().unwrap()).unwrap(), frame);
        let credentials = Credentials::new("reader", "secret").unwrap();
        credentials.sign(&mut frame);
        assert!(credentials.signed(&frame));
    }
}

/// Parses a body. Standard JSON must keep its meaning, unless it nests too deep.
pub fn fastjson(bytes: &[u8]) {
    match (
        fastjson::parse::<Value>(bytes),
        serde_json::from_slice::<Value>(bytes),
    ) {
        (Ok(ours), Ok(standard)) => assert_eq!(ours, standard),
        (Err(error), Ok(_)) => assert!(error.to_string().contains("nests over")),
        (_, Err(_)) => {}
    }
}
