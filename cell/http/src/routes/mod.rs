//! The HTTP routes. A handler's [`Allowed`](crate::extract::Allowed) says which roles may call it.

mod audit;
mod keys;
mod memories;
mod reviews;
mod workareas;

use std::sync::Arc;

use oml_app::Cell;
use utoipa_axum::router::OpenApiRouter;

type Routes = OpenApiRouter<Arc<Cell>>;

pub fn all() -> Routes {
    [memories::routes(), reviews::routes(), workareas::routes(), keys::routes(), audit::routes()]
        .into_iter()
        .fold(Routes::new(), Routes::merge)
}
