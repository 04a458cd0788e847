//! The HTTP routes. A handler's [`Allowed`](crate::extract::Allowed) says which roles may call it.

mod attachments;
mod audit;
mod conflicts;
mod erasures;
mod evidence;
mod keys;
mod memories;
mod proposals;
mod recall;
mod reports;
mod retirement;
mod reviews;
mod simulations;
mod webhooks;
mod workareas;

use std::sync::Arc;

use oml_app::Cell;
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Arc<Cell>>;

pub fn all() -> Routes {
    [
        memories::routes(),
        recall::routes(),
        conflicts::routes(),
        attachments::routes(),
        reviews::routes(),
        proposals::routes(),
        retirement::routes(),
        simulations::routes(),
        erasures::routes(),
        workareas::routes(),
        keys::routes(),
        audit::routes(),
        evidence::routes(),
        reports::routes(),
        webhooks::routes(),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::merge)
}
