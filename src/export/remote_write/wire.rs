//! The protobuf of a `prometheus.WriteRequest`.

use crate::error::{Error, Result};

/// The NaN that ends a series.
pub(super) const STALE: u64 = 0x7ff0_0000_0000_0002;

#[derive(Debug, Default)]
pub(super) struct WriteRequest {
    pub bytes: Vec<u8>,
    pub samples: usize,
}

impl WriteRequest {
    /// Adds a series. Its samples are in time order: Unix seconds, and a value or the series' end.
    pub fn add(
        &mut self,
        mut labels: Vec<(&str, &str)>,
        samples: impl Iterator<Item = (i64, Option<f64>)>,
    ) {
        let (mut series, mut item) = (Vec::new(), Vec::new());
        labels.sort_unstable();
        for (name, value) in labels {
            item.clear();
            field(&mut item, 1, name.as_bytes());
            field(&mut item, 2, value.as_bytes());
            field(&mut series, 1, &item);
        }
        for (unix, value) in samples {
            item.clear();
            item.push(1 << 3 | 1); // Field 1, of 64 bits.
            item.extend(value.map_or(STALE, f64::to_bits).to_le_bytes());
            item.push(2 << 3); // Field 2, a varint.
            varint(&mut item, (unix * 1_000).cast_unsigned());
            field(&mut series, 2, &item);
            self.samples += 1;
        }
        field(&mut self.bytes, 1, &series);
    }

    /// The body, in snappy's block format.
    pub fn compress(&self) -> Result<Vec<u8>> {
        let body = snap::raw::Encoder::new().compress_vec(&self.bytes);
        body.map_err(|cause| Error::io("compress a request", cause))
    }
}

fn field(output: &mut Vec<u8>, number: u8, bytes: &[u8]) {
    output.push(number << 3 | 2);
    varint(output, bytes.len() as u64);
    output.extend(bytes);
}

fn varint(output: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}
