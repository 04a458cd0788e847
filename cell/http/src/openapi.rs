//! The OpenAPI document, generated from the routes.

use oml_api::Problem;
use oml_domain::limits;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::routes;

#[derive(OpenApi)]
#[openapi(
    info(title = "Open Memory Lab", description = "Memory for agents, reviewed before it is recalled."),
    components(schemas(Problem))
)]
struct Base;

/// Every public route: a cell's, and the control plane's.
pub fn openapi() -> Value {
    let mut document = Base::openapi().merge_from(routes::all().into_openapi());
    let tenant_paths: Vec<_> = document.paths.paths.keys().cloned().collect();
    document.merge(oml_api::control::openapi());
    let mut document = json!(document);
    document["security"] = json!([{"key": []}]);
    for path in tenant_paths {
        for (method, operation) in document["paths"][path].as_object_mut().into_iter().flatten() {
            add_common(method, operation);
        }
    }
    add_bounds(&mut document);
    document
}

const NOT_BLANK: &str = r"\S";
const NEVER_BLANK: [&str; 12] = [
    "text",
    "title",
    "reason",
    "subject",
    "key",
    "thread",
    "entity",
    "correlation_id",
    "causation_id",
    "principal",
    "manager",
    "charter",
];

/// The domain's limits, which the derives cannot name.
fn add_bounds(document: &mut Value) {
    let between = |schema: &mut Value, least: usize, most: Option<usize>| {
        schema["minimum"] = least.into();
        most.into_iter().for_each(|most| schema["maximum"] = most.into());
    };
    let schemas = &mut document["components"]["schemas"];
    for (name, limit) in [("Recall", limits::HITS), ("NextReviews", limits::SERVES), ("NewTrace", limits::TRACED)] {
        between(&mut schemas[name]["properties"]["limit"], 1, Some(limit.most));
    }
    between(&mut schemas["NewTrace"]["properties"]["depth"], 0, Some(limits::TRACE_DEPTH.most));
    for schema in schemas.as_object_mut().into_iter().flat_map(|schemas| schemas.values_mut()) {
        // Only what is sent to us forbids other fields.
        let is_input = schema["additionalProperties"] == false;
        for (name, field) in
            schema.get_mut("properties").and_then(Value::as_object_mut).filter(|_| is_input).into_iter().flatten()
        {
            match name.as_str() {
                name if NEVER_BLANK.contains(&name) => field["pattern"] = NOT_BLANK.into(),
                "tags" | "entities" => field["items"]["pattern"] = NOT_BLANK.into(),
                "confidence" => between(field, 0, Some(1)),
                "working_ttl" => between(field, 1, None),
                "grants" | "audience" => field["minItems"] = 1.into(),
                "name" if field["type"] == "string" => field["pattern"] = NOT_BLANK.into(),
                "max_tokens" => between(field, limits::LEAST_BUDGET, None),
                _ => {}
            }
        }
    }
    let schemas = schemas.clone();
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|path| path.values_mut()) {
        for parameter in operation.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten() {
            match parameter["name"].as_str() {
                Some("limit") => between(&mut parameter["schema"], 1, Some(limits::PAGE.most)),
                Some("subject" | "key") => parameter["schema"]["pattern"] = NOT_BLANK.into(),
                Some("max_tokens") => between(&mut parameter["schema"], limits::LEAST_BUDGET, None),
                _ => {}
            }
        }
        // An empty body counts as `{}`.
        let body = operation.pointer("/requestBody/content/application~1json/schema");
        let body = body
            .map(|body| body["$ref"].as_str().and_then(|path| schemas.get(path.rsplit('/').next()?)).unwrap_or(body));
        if body.is_some_and(|body| body["type"] == "object" && body["required"].is_null()) {
            operation["requestBody"]["required"] = false.into();
        }
    }
}

/// What all of a cell's operations share, which is therefore not written on each.
fn add_common(method: &str, operation: &mut Value) {
    let header = |name, description| json!({"in": "header", "name": name, "description": description, "schema": {"type": "string", "minLength": 1}});
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    parameters.push(header(
        "Oml-Subject",
        "Pins the request to one subject: it writes that subject's memories, and reads those and the ones with none.",
    ));
    if method == "post" {
        parameters.push(header("Idempotency-Key", "Makes a write safe to repeat for 24 hours."));
    }
    operation["parameters"] = parameters.into();
    operation["responses"]["200"]["description"] = "Done.".into();
    operation["responses"]["default"] = json!({
        "description": "Refused.",
        "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Merging keeps only the first of two schemas with one name.
    #[test]
    fn the_cell_and_the_control_plane_mean_the_same_by_each_name() {
        let (cell, control) = (json!(routes::all().into_openapi()), json!(oml_api::control::openapi()));
        for (name, schema) in control["components"]["schemas"].as_object().unwrap() {
            assert!(cell["components"]["schemas"].get(name).is_none_or(|own| own == schema), "{name}");
        }
    }
}
