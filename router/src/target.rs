//! Where a request goes, from its path and its key alone.

use http::{Method, request::Parts};
use oml_api::{
    ApiKey,
    control::{CELLS_PATH, CONTROL_PATH, TENANTS_PATH, WITNESS_PATH, operators_only},
};
use oml_domain::{Code, Refusal, TenantId};

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Health,
    Readiness,
    Control,
    /// The control plane too, but with no key.
    Witness,
    AnyCell,
    Tenant(TenantId),
}

pub fn target(head: &Parts) -> Result<Target, Refusal> {
    let path = head.uri.path();
    let under = |root: &str| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let keyless = match path {
        "/healthz" => Target::Health,
        "/readyz" => Target::Readiness,
        "/v1/openapi.json" => Target::AnyCell,
        _ if path != "/mcp" && !path.starts_with("/v1/") || climbs(path) => {
            return Err(Refusal::new(Code::NotFound, "There is no such route. See /v1/openapi.json."));
        }
        _ if under(WITNESS_PATH) => Target::Witness,
        _ => {
            let is_operators = [TENANTS_PATH, CELLS_PATH, CONTROL_PATH].into_iter().any(under);
            return match (ApiKey::from_headers(&head.headers)?.tenant(), is_operators) {
                (Some(tenant), false) => Ok(Target::Tenant(tenant)),
                (None, true) => Ok(Target::Control),
                (Some(_), true) => Err(operators_only()),
                (None, false) => {
                    Err(Refusal::forbidden("An operator's key reaches no tenant's content. Use a tenant's key."))
                }
            };
        }
    };
    match head.method {
        Method::GET | Method::HEAD => Ok(keyless),
        _ => Err(Refusal::new(Code::MethodNotAllowed, "This route takes GET.")),
    }
}

/// Whether a proxy behind this one could resolve the path to somewhere outside `/v1`.
fn climbs(path: &str) -> bool {
    path.split(['/', '\\']).any(|part| ["..", ".%2e", "%2e.", "%2e%2e"].iter().any(|up| part.eq_ignore_ascii_case(up)))
}
