//! A point, as answers show it.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::model::Kind;

/// What one or more series got in a stretch of time. It serializes as `sum` or `peak`, and `times`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figure {
    /// Says what `value` and `times` mean.
    pub kind: Kind,
    /// A counter's sum, or a gauge's peak. `None` for a gauge without a reading, and for a sum that
    /// the source cannot supply, such as bytes from a collected broker.
    pub value: Option<u64>,
    /// The number of calls or readings; `None` where the source does not count calls.
    pub times: Option<u64>,
}

impl Kind {
    /// What a figure's value is called in JSON and CSV.
    pub(crate) fn value_name(self) -> &'static str {
        match self {
            Self::Counter => "sum",
            Self::Gauge => "peak",
        }
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Figure", 2)?;
        fields.serialize_field(self.kind.value_name(), &self.value)?;
        fields.serialize_field("times", &self.times)?;
        fields.end()
    }
}
