//! The description of a question's route, made from the question's definition.

use serde_json::Value;
use utoipa::openapi::path::{self, Operation, OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::{Components, Content, Required, ResponseBuilder};

use crate::http::questions::FORMAT;
use crate::query::Question;
use crate::query::parameters::Parameter;
use crate::render::schema;

const TIME: &str = "RFC 3339, a wall time in the store's zone (`2026-03-08 09:30`), a day, a month \
    (`2026-03`), Unix seconds or milliseconds, `now`, `today`, `yesterday`, `this-month`, \
    `last-month`, or a time ago (`-6h`).";
const STREAMED: &str =
    "The answer is streamed. If the store fails partway, the connection breaks before its end.";

/// Describes the route of `question`, and adds the schemas of its answer to `components`.
pub(super) fn operation(question: &Question, components: &mut Components) -> Operation {
    let json = (question.handler.schema)(components);
    let answer = ResponseBuilder::new()
        .description("JSON or, with `format=csv`, a header and rows.")
        .content("application/json", Content::new(Some(json)))
        .content("text/csv", Content::new(Some(schema::text())));
    OperationBuilder::new()
        .operation_id(Some(question.name))
        .summary(Some(question.route_summary))
        .description(question.handler.is_streamed.then_some(STREAMED))
        .parameters(Some(question.parameters().chain([&FORMAT]).map(describe)))
        .response("200", answer)
        .build()
}

fn describe(parameter: &Parameter) -> path::Parameter {
    let default = parameter.default.map(|default| default.to_string());
    let default = default.map(|text| text.parse::<u64>().map_or(text.into(), Value::from));
    let choices = Some(parameter.choices.to_vec()).filter(|choices| !choices.is_empty());
    let schema = (parameter.schema)().enum_values(choices).default(default);
    ParameterBuilder::new()
        .name(parameter.name)
        .parameter_in(ParameterIn::Query)
        .required(match parameter.is_required() {
            true => Required::True,
            false => Required::False,
        })
        .description(Some(match parameter.is_time() {
            true => format!("{} {TIME}", parameter.help),
            false => parameter.help.to_owned(),
        }))
        .schema(Some(schema.examples(parameter.examples.iter().copied())))
        .build()
}
