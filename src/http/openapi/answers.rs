//! Schemas of the answers that are not serialized by a derive. A test compares them with real ones.

use utoipa::openapi::{
    AllOfBuilder, KnownFormat, ObjectBuilder, OneOfBuilder, RefOr, Schema, SchemaFormat, Type,
};
use utoipa::{PartialSchema, ToSchema};

use super::schema::{Fields, choice, count, list_of, named, named_or_null, or_null, text};
use crate::model::{Kind, NodeState, Role};
use crate::query::{
    BrokerInfo, Caveat, Coverage, Figure, NodeInfo, ReportRow, SeriesInfo, StatInfo, TopKey,
};
use crate::time::{Date, Timestamp};

pub(in crate::http) enum StatList {}
pub(in crate::http) enum BrokerList {}
pub(in crate::http) enum ReportBody {}

/// Gives a type its schema. The types in brackets are those that the schema refers to.
macro_rules! schemas {
    ($($type:ty [$($part:ty),*] => $schema:expr;)*) => {$(
        impl PartialSchema for $type {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }

        impl ToSchema for $type {
            fn schemas(_schemas: &mut Vec<(String, RefOr<Schema>)>) {
                $(_schemas.push((<$part>::name().into(), <$part>::schema()));
                <$part>::schemas(_schemas);)*
            }
        }
    )*};
}

schemas! {
    Timestamp [] => formatted(KnownFormat::DateTime, "RFC 3339, in the store's zone.");
    Date [] => formatted(KnownFormat::Date, "A day in the store's zone.");
    Figure [Caveat] => OneOfBuilder::new()
        .item(figure(Kind::Counter, "Null if the source cannot supply it."))
        .item(figure(Kind::Gauge, "The largest reading; null without one."));
    SeriesInfo [Figure, Timestamp] => series();
    BrokerInfo [NodeInfo, NodeState, Role, Timestamp] => broker();
    StatList [StatInfo] => ObjectBuilder::new().field("stats", list_of::<StatInfo>());
    BrokerList [BrokerInfo] => ObjectBuilder::new().field("brokers", list_of::<BrokerInfo>());
    TopKey [Figure] => AllOfBuilder::new().item(named::<Figure>()).item(
        ObjectBuilder::new()
            .field("key", text())
            .property("before", count_or_null("With `compare`: its earlier value, if known.")),
    );
    ReportBody [Caveat, Coverage, ReportRow] => AllOfBuilder::new().item(named::<Coverage>()).item(
        ObjectBuilder::new()
            .field("stat", text())
            .field("step", choice(&["day", "month"]))
            .property("caveat", named::<Caveat>())
            .field("rows", list_of::<ReportRow>()),
    );
}

fn formatted(format: KnownFormat, meaning: &str) -> ObjectBuilder {
    let format = SchemaFormat::KnownFormat(format);
    text().format(Some(format)).description(Some(meaning))
}

fn count_or_null(meaning: &str) -> ObjectBuilder {
    let schema = count().schema_type(or_null(Type::Integer));
    schema.description(Some(meaning))
}

fn figure(kind: Kind, meaning: &str) -> ObjectBuilder {
    let times = "The number of calls or readings; null if the source does not count them.";
    ObjectBuilder::new()
        .description(Some(format!("Of a {kind}.")))
        .field(kind.value_name(), count_or_null(meaning))
        .field("times", count_or_null(times))
        .property("caveat", named::<Caveat>())
}

fn series() -> AllOfBuilder {
    let last = count_or_null("Only of a gauge: its last reading, added over brokers.");
    let own = ObjectBuilder::new()
        .field("key", text())
        .field("first_seen", named::<Timestamp>())
        .property("last", last)
        .property("last_at", named_or_null::<Timestamp>());
    AllOfBuilder::new()
        .description(Some("One key of a stat, with its lifetime total."))
        .item(named::<Figure>())
        .item(own)
}

fn broker() -> ObjectBuilder {
    let text_or_null = || text().schema_type(or_null(Type::String));
    ObjectBuilder::new()
        .description(Some(
            "A broker. It repeats the fields of its first node, which are null if it has none.",
        ))
        .field("name", text())
        .field("cluster", text())
        .field("first_seen", named_or_null::<Timestamp>())
        .field("last_seen", named_or_null::<Timestamp>())
        .field(
            "reporting",
            ObjectBuilder::new()
                .schema_type(Type::Boolean)
                .description(Some(
                    "Whether any source covers the present, or is about to.",
                )),
        )
        .field(
            "poll_seconds",
            count_or_null("The collector's interval, if it is collected."),
        )
        .field("broker_id", count_or_null("RocketMQ's broker id."))
        .field("address", text_or_null())
        .field("role", named_or_null::<Role>())
        .field("version", text_or_null())
        .field("last_poll", named_or_null::<Timestamp>())
        .field("restarts", count_or_null("How many restarts were seen."))
        .field("state", named_or_null::<NodeState>())
        .field("reason", text_or_null())
        .field("nodes", list_of::<NodeInfo>())
}
