//! Short ways to write a schema.

use utoipa::ToSchema;
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::{
    ArrayBuilder, KnownFormat, ObjectBuilder, OneOfBuilder, Ref, RefOr, Schema, SchemaFormat, Type,
};

use crate::model::limits::{KEY_BYTES, NAME_BYTES};

const NO_CONTROLS: &str = r"^[^\x00-\x1f\x7f-\x9f]+$";

pub(super) fn text() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

/// Of a stat, or of the broker or cluster in an event.
pub(super) fn name() -> ObjectBuilder {
    up_to(NAME_BYTES).pattern(Some("^[A-Za-z0-9_.:%|-]+$"))
}

/// Of a stored broker or cluster.
pub(super) fn broker_name() -> ObjectBuilder {
    up_to(NAME_BYTES).pattern(Some(NO_CONTROLS))
}

/// A schema can only count characters, which is looser.
pub(super) fn up_to(bytes: usize) -> ObjectBuilder {
    let schema = text().min_length(Some(1)).max_length(Some(bytes));
    schema.description(Some(format!("Up to {bytes} bytes of UTF-8.")))
}

pub(super) fn key() -> ObjectBuilder {
    up_to(KEY_BYTES).pattern(Some(NO_CONTROLS))
}

pub(super) fn choice(names: &[&str]) -> ObjectBuilder {
    text().enum_values(Some(names.iter().copied()))
}

pub(super) fn count() -> ObjectBuilder {
    ObjectBuilder::new()
        .schema_type(Type::Integer)
        .format(Some(SchemaFormat::KnownFormat(KnownFormat::Int64)))
        .minimum(Some(0))
}

pub(super) fn or_null(kind: Type) -> SchemaType {
    SchemaType::from_iter([kind, Type::Null])
}

pub(super) fn named<T: ToSchema>() -> Ref {
    Ref::from_schema_name(T::name())
}

pub(super) fn named_or_null<T: ToSchema>() -> OneOfBuilder {
    let null = ObjectBuilder::new().schema_type(Type::Null);
    OneOfBuilder::new().item(named::<T>()).item(null)
}

pub(super) fn list_of<T: ToSchema>() -> ArrayBuilder {
    ArrayBuilder::new().items(named::<T>())
}

pub(super) trait Fields {
    /// Adds a property that is always there.
    fn field(self, name: &str, schema: impl Into<RefOr<Schema>>) -> Self;
}

impl Fields for ObjectBuilder {
    fn field(self, name: &str, schema: impl Into<RefOr<Schema>>) -> Self {
        self.property(name, schema).required(name)
    }
}
