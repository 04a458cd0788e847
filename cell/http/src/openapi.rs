//! The OpenAPI document, generated from the routes.

use oml_api::Problem;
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
    document["components"]["securitySchemes"]["key"] = json!({"type": "http", "scheme": "bearer"});
    document["security"] = json!([{"key": []}]);
    for path in tenant_paths {
        for (method, operation) in document["paths"][path].as_object_mut().into_iter().flatten() {
            add_common(method, operation);
        }
    }
    document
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
