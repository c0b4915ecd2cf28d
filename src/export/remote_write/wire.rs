//! The protobuf of a `prometheus.WriteRequest`.

use prost::Message;

use crate::error::{Error, Result};

/// Prometheus' stale marker: the bits of the NaN that says that a series has ended.
pub(super) const STALE: u64 = 0x7ff0_0000_0000_0002;

#[derive(Clone, PartialEq, Message)]
struct WriteRequestMessage {
    #[prost(message, repeated, tag = 1)]
    series: Vec<TimeSeries>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TimeSeries {
    #[prost(message, repeated, tag = 1)]
    pub labels: Vec<Label>,
    /// In time order.
    #[prost(message, repeated, tag = 2)]
    pub samples: Vec<Sample>,
}

// The fields below are `required` so that an empty or zero value is written out like any other.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Label {
    #[prost(string, required, tag = 1)]
    name: String,
    #[prost(string, required, tag = 2)]
    value: String,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Sample {
    #[prost(double, required, tag = 1)]
    value: f64,
    #[prost(int64, required, tag = 2)]
    pub at_ms: i64,
}

/// A request that is being written.
#[derive(Debug, Default)]
pub(super) struct WriteRequest {
    pub bytes: Vec<u8>,
    pub samples: usize,
}

impl WriteRequest {
    /// Adds a series. Its samples are in time order, as Unix seconds and a value. `None` becomes a
    /// stale marker.
    pub fn add(
        &mut self,
        mut labels: Vec<(&str, &str)>,
        samples: impl Iterator<Item = (i64, Option<f64>)>,
    ) {
        labels.sort_unstable();
        let labels = labels.into_iter().map(|(name, value)| Label {
            name: name.to_owned(),
            value: value.to_owned(),
        });
        let samples = samples.map(|(unix, value)| Sample {
            value: value.unwrap_or(f64::from_bits(STALE)),
            at_ms: unix * 1_000,
        });
        self.extend(vec![TimeSeries {
            labels: labels.collect(),
            samples: samples.collect(),
        }]);
    }

    /// Appends series. Protobuf reads two messages in a row as one message with the series of both.
    pub fn extend(&mut self, series: Vec<TimeSeries>) {
        self.samples += series.iter().map(|one| one.samples.len()).sum::<usize>();
        self.bytes
            .extend(WriteRequestMessage { series }.encode_to_vec());
    }

    /// The body, in snappy's block format.
    pub fn compress(&self) -> Result<Vec<u8>> {
        let body = snap::raw::Encoder::new().compress_vec(&self.bytes);
        body.map_err(|cause| Error::io("compress a request", cause))
    }
}

/// The series in a body that [`WriteRequest::compress`] made.
pub(super) fn decode(body: &[u8]) -> Option<Vec<TimeSeries>> {
    let bytes = snap::raw::Decoder::new().decompress_vec(body).ok()?;
    Some(WriteRequestMessage::decode(bytes.as_slice()).ok()?.series)
}
