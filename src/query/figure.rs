//! A point, as answers show it.

use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use crate::model::Kind;
#[cfg(feature = "http")]
use crate::render::schema::{self, RequiredField, count_or_null, named};

/// Why a figure cannot be taken as the whole truth. A figure without one is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Caveat {
    /// Some of its counts were spread over time, or worked out from other evidence. Some of its
    /// time may be unknown too.
    Estimated,
    /// Some of its time or of its brokers is unknown, so the truth may be higher.
    Partial,
    /// Its source has not reported this time yet, and is not late.
    Pending,
    /// Nothing is known, so a 0 does not mean that nothing happened.
    Unknown,
}

/// What one or more series got in a stretch of time. It serializes as `sum` or `peak`, `times`,
/// and `caveat` if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Figure {
    /// Says what `value` and `times` mean.
    pub kind: Kind,
    /// A counter's sum, or a gauge's peak. `None` for a gauge without a reading, and for a sum that
    /// the source cannot supply, such as gets on a day that only a backfill covers.
    pub value: Option<u64>,
    /// The number of calls or readings; `None` where the source does not count calls.
    pub times: Option<u64>,
    /// `None` if the figure is exact.
    pub caveat: Option<Caveat>,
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

impl Figure {
    /// The value, unless it stands for time of which nothing is known.
    pub fn known(self) -> Option<u64> {
        self.value
            .filter(|_| !matches!(self.caveat, Some(Caveat::Unknown | Caveat::Pending)))
    }

    pub(super) fn serialize_fields<S: SerializeStruct>(
        &self,
        fields: &mut S,
    ) -> Result<(), S::Error> {
        fields.serialize_field(self.kind.value_name(), &self.value)?;
        fields.serialize_field("times", &self.times)?;
        match self.caveat {
            Some(caveat) => fields.serialize_field("caveat", &caveat),
            None => fields.skip_field("caveat"),
        }
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields =
            serializer.serialize_struct("Figure", 2 + usize::from(self.caveat.is_some()))?;
        self.serialize_fields(&mut fields)?;
        fields.end()
    }
}

#[cfg(feature = "http")]
schema::describe!(Figure [Caveat] => utoipa::openapi::OneOfBuilder::new()
    .item(figure_schema(Kind::Counter, "Null if the source cannot supply it."))
    .item(figure_schema(Kind::Gauge, "The largest reading; null without one.")));

#[cfg(feature = "http")]
fn figure_schema(kind: Kind, meaning: &str) -> utoipa::openapi::ObjectBuilder {
    let times = "The number of calls or readings; null if the source does not count them.";
    schema::object()
        .description(Some(format!("Of a {kind}.")))
        .field(kind.value_name(), count_or_null(meaning))
        .field("times", count_or_null(times))
        .property("caveat", named::<Caveat>())
}
