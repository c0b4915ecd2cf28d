//! The codec's entry points for fuzzing.

use serde_json::Value;

use crate::rocketmq::wire::{Credentials, Frame, fastjson};

/// A frame, which reads the same when it is sent on, and passes once it is signed.
pub fn remoting(bytes: &[u8]) {
    let _ = Frame::decode(bytes);
    // Chance seldom gets two lengths right, so the first byte chooses the encoding of a header.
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

/// A body. One that is standard JSON keeps its meaning, unless it is too deep.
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
