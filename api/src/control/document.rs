//! The control plane's routes in OpenAPI. They are described here because a cell serves the document.

use oml_domain::placement::Plan;
use utoipa::{
    IntoParams, OpenApi, PartialSchema, ToSchema,
    openapi::{
        self, Content,
        HttpMethod::{Get, Post},
        ObjectBuilder, Ref, RefOr, Required, ResponseBuilder, Schema, Type,
        path::{OperationBuilder, ParameterBuilder, ParameterIn},
        request_body::RequestBodyBuilder,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

use super::*;
use crate::{Empty, Page, Paging, Problem};

/// The witness's statement, `{checkpoint, at}`, as the JSON text that the control plane signed.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes `Signed<Witnessed>`")]
struct SignedWitness {
    json: String,
    /// Ed25519 over `oml witness 1`, a line break and the text, in standard base64.
    signature: String,
}

#[derive(OpenApi)]
#[openapi(components(schemas(
    AdminKey,
    Backup,
    Cell,
    CellStatus,
    Confirmation,
    ControlStatus,
    CreatedTenant,
    Empty,
    Failover,
    MemberName,
    NewCell,
    NewMember,
    NewMove,
    NewTenant,
    Plan,
    Problem,
    Removal,
    SignedWitness,
    Tenant
)))]
struct Schemas;

/// The part of the public document that the control plane serves.
pub fn openapi() -> openapi::OpenApi {
    let moving = act::<NewMove, Tenant>("202", "move_tenant", "Begin to move a tenant");
    let witness = read::<SignedWitness>("get_witnessed", "The witness's latest checkpoint of a tenant");
    let routes = [
        (TENANTS_PATH, Post, keyed(write::<NewTenant, CreatedTenant>("create_tenant", "Create a tenant"))),
        (TENANTS_PATH, Get, list::<Tenant>("list_tenants", "List tenants by name")),
        ("/v1/tenants/{name}", Get, read::<Tenant>("get_tenant", "Find a tenant's cell")),
        ("/v1/tenants/{name}/move", Post, moving),
        ("/v1/tenants/{name}/abort", Post, act::<Empty, Tenant>("202", "abort_move", "Abort a tenant's move")),
        ("/v1/tenants/{name}/suspend", Post, write::<Empty, Tenant>("suspend_tenant", "Refuse a tenant's keys")),
        ("/v1/tenants/{name}/resume", Post, write::<Empty, Tenant>("resume_tenant", "End a suspension")),
        (
            "/v1/tenants/{name}/acknowledge",
            Post,
            write::<Empty, Tenant>("acknowledge_loss", "Let a fenced tenant go on"),
        ),
        ("/v1/tenants/{name}/admin-key", Post, write::<Empty, AdminKey>("issue_admin_key", "Issue an admin's key")),
        ("/v1/tenants/{name}/delete", Post, write::<Empty, Empty>("delete_tenant", "Destroy all of a tenant")),
        (CELLS_PATH, Post, keyed(write::<NewCell, Cell>("add_cell", "Register a cell, or update it"))),
        (CELLS_PATH, Get, list::<Cell>("list_cells", "List cells by name")),
        ("/v1/cells/{name}", Get, read::<CellStatus>("get_cell", "See how a cell is doing")),
        ("/v1/cells/{name}/cordon", Post, write::<Empty, Cell>("cordon_cell", "Keep new tenants out of a cell")),
        ("/v1/cells/{name}/uncordon", Post, write::<Empty, Cell>("uncordon_cell", "End a cordon or a drain")),
        ("/v1/cells/{name}/drain", Post, write::<Confirmation, Plan>("drain_cell", "Begin to empty a cell")),
        ("/v1/cells/{name}/failover", Post, write::<Confirmation, Failover>("fail_over", "Promote a cell's standby")),
        ("/v1/cells/{name}/remove", Post, write::<Removal, Empty>("remove_cell", "Forget an empty cell")),
        (REBALANCE_PATH, Get, read::<Plan>("plan_rebalance", "The moves that would even out the cells")),
        (CONTROL_PATH, Get, read::<ControlStatus>("get_control", "See the control plane's nodes")),
        ("/v1/control/add", Post, write::<NewMember, ControlStatus>("add_member", "Add or replace a voter")),
        ("/v1/control/remove", Post, write::<MemberName, ControlStatus>("remove_member", "Remove a voter")),
        (BACKUP_PATH, Get, read::<Backup>("back_up_control", "Back up the control plane")),
        ("/v1/witness/{id}", Get, witness.securities(Some([]))),
    ];
    let mut document = Schemas::openapi();
    for (path, method, operation) in routes {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters = names.map(|name| parameter(name, ParameterIn::Path).required(Required::True).build());
        document.paths.add_path_operation(
            path,
            vec![method],
            parameters.fold(operation, OperationBuilder::parameter).build(),
        );
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("key", bearer);
    document
}

fn named<T: ToSchema>() -> RefOr<Schema> {
    Ref::from_schema_name(T::name()).into()
}

fn parameter(name: &str, place: ParameterIn) -> ParameterBuilder {
    ParameterBuilder::new().name(name).parameter_in(place).schema(Some(String::schema()))
}

fn operation(status: &str, id: &str, summary: &str, answer: RefOr<Schema>) -> OperationBuilder {
    let response = |description: &str, media_type: &str, schema| {
        ResponseBuilder::new().description(description).content(media_type, Content::new(Some(schema))).build()
    };
    OperationBuilder::new()
        .tag("operator")
        .operation_id(Some(id))
        .summary(Some(summary))
        .security(SecurityRequirement::new("key", Vec::<String>::new()))
        .response(status, response(if status == "200" { "Done" } else { "Begun" }, "application/json", answer))
        .response("default", response("Refused", "application/problem+json", named::<Problem>()))
}

fn read<Out: ToSchema>(id: &str, summary: &str) -> OperationBuilder {
    operation("200", id, summary, named::<Out>())
}

fn list<T: ToSchema>(id: &str, summary: &str) -> OperationBuilder
where
    Page<T>: PartialSchema,
{
    let operation = operation("200", id, summary, Page::<T>::schema());
    Paging::into_params(|| None).into_iter().fold(operation, OperationBuilder::parameter)
}

fn act<In: ToSchema, Out: ToSchema>(status: &str, id: &str, summary: &str) -> OperationBuilder {
    let body = RequestBodyBuilder::new().content("application/json", Content::new(Some(named::<In>())));
    operation(status, id, summary, named::<Out>()).request_body(Some(body.required(Some(Required::True)).build()))
}

fn write<In: ToSchema, Out: ToSchema>(id: &str, summary: &str) -> OperationBuilder {
    act::<In, Out>("200", id, summary)
}

fn keyed(operation: OperationBuilder) -> OperationBuilder {
    let key = parameter("Idempotency-Key", ParameterIn::Header).required(Required::False);
    let key = key.schema(Some(
        ObjectBuilder::new()
            .schema_type(Type::String)
            .min_length(Some(1))
            .max_length(Some(oml_domain::limits::LABEL.most)),
    ));
    operation.parameter(key.description(Some("Makes the request safe to repeat for 24 hours.")).build())
}
