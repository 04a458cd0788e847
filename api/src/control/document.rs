//! The operator's routes in OpenAPI. They are described here because a cell serves the document.

use oml_domain::Name;
use utoipa::{
    IntoParams, OpenApi, PartialSchema, ToSchema,
    openapi::{
        self, Content, HttpMethod, Ref, RefOr, Required, ResponseBuilder, Schema,
        path::{OperationBuilder, ParameterBuilder, ParameterIn},
        request_body::RequestBodyBuilder,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::{CELLS_PATH, Cell, CreatedTenant, NewCell, NewTenant, TENANTS_PATH, Tenant};
use crate::{Page, Paging, Problem};

#[derive(OpenApi)]
#[openapi(components(schemas(Cell, CreatedTenant, NewCell, NewTenant, Problem, Tenant)))]
struct Schemas;

/// The part of the public document that the control plane serves.
pub fn openapi() -> openapi::OpenApi {
    let name = ParameterBuilder::new().name("name").parameter_in(ParameterIn::Path).required(Required::True);
    let tenant = operation("get_tenant", "Find a tenant's cell", named::<Tenant>());
    let routes = [
        (TENANTS_PATH, HttpMethod::Post, write::<NewTenant, CreatedTenant>("create_tenant", "Create a tenant")),
        (TENANTS_PATH, HttpMethod::Get, list::<Tenant>("list_tenants", "List tenants by name")),
        ("/v1/tenants/{name}", HttpMethod::Get, tenant.parameter(name.schema(Some(named::<Name>())).build())),
        (CELLS_PATH, HttpMethod::Post, write::<NewCell, Cell>("add_cell", "Register a cell, or update it")),
        (CELLS_PATH, HttpMethod::Get, list::<Cell>("list_cells", "List cells by name")),
    ];
    let mut document = Schemas::openapi();
    for (path, method, operation) in routes {
        document.paths.add_path_operation(path, vec![method], operation.build());
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    document
}

fn named<T: ToSchema>() -> RefOr<Schema> {
    Ref::from_schema_name(T::name()).into()
}

fn operation(id: &str, summary: &str, answer: RefOr<Schema>) -> OperationBuilder {
    let response = |description: &str, media_type: &str, schema| {
        ResponseBuilder::new().description(description).content(media_type, Content::new(Some(schema))).build()
    };
    OperationBuilder::new()
        .tag("operator")
        .operation_id(Some(id))
        .summary(Some(summary))
        .security(SecurityRequirement::new("key", Vec::<String>::new()))
        .response("200", response("Done", "application/json", answer))
        .response("default", response("Refused", "application/problem+json", named::<Problem>()))
}

fn list<T: ToSchema>(id: &str, summary: &str) -> OperationBuilder
where
    Page<T>: PartialSchema,
{
    Paging::into_params(|| None)
        .into_iter()
        .fold(operation(id, summary, Page::<T>::schema()), OperationBuilder::parameter)
}

fn write<In: ToSchema, Out: ToSchema>(id: &str, summary: &str) -> OperationBuilder {
    let body = RequestBodyBuilder::new().content("application/json", Content::new(Some(named::<In>())));
    let idempotency_key = ParameterBuilder::new()
        .name("Idempotency-Key")
        .parameter_in(ParameterIn::Header)
        .required(Required::False)
        .description(Some("Makes the request safe to repeat for 24 hours."))
        .schema(Some(String::schema()));
    operation(id, summary, named::<Out>())
        .request_body(Some(body.required(Some(Required::True)).build()))
        .parameter(idempotency_key.build())
}
