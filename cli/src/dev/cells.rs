//! The cells of `oml dev`. Each has its own database, logins and keys, as in production.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use oml_api::{Client, control::NewCell};
use oml_app::ports::{Embedder, SystemClock};
use oml_cell::{
    Indexer, LakeSettings, Place, RootKey, Roots, Server, ServerSettings, Storage, create_key_file, create_signing_key,
    feed_lake,
    schema::{self, Process},
};
use url::Url;

use super::{Args, Secrets, Services, files::Folder, free_port, manifest};

const LAKE: &str = "lake";
const REGIONS: [&str; 8] = ["eu-west", "us-east", "ap-south", "us-west", "eu-north", "ap-east", "sa-east", "af-south"];

/// Starts the cells that are asked for, and any more that the folder has, and tells the control plane where they are.
pub async fn start(
    folder: &Folder,
    args: &Args,
    database: &Url,
    embedder: &Arc<dyn Embedder>,
    operator: &Client,
    services: &mut Services,
) -> anyhow::Result<Vec<manifest::Cell>> {
    let names = (1..).zip(REGIONS).map(|(number, region)| (number, format!("cell-{number}"), region));
    let mut cells = Vec::new();
    for (_, name, region) in
        names.take_while(|(number, name, _)| *number <= args.cells || folder.path().join(name).exists())
    {
        let Prepared { database_url, server, indexer, lakewriter, reconciler } =
            prepare(folder.path(), &folder.secrets, &name, database)
                .await
                .with_context(|| format!("cannot set up {name}"))?;
        let settings = ServerSettings {
            webhook_origins: args.webhook_origins.clone(),
            reranker_dir: args.reranker_dir.clone(),
            search_memory: args.search_memory,
            ..server
        };
        let (server, indexer, writer) = tokio::try_join!(
            Server::open(settings, embedder.clone(), Arc::new(SystemClock)),
            Indexer::open(&indexer, embedder.clone(), None),
            lakewriter.writer()
        )?;
        let ((public, url), (internal, internal_url)) = (free_port().await?, free_port().await?);
        let indexer = if args.model.embedder_url.is_none() { indexer.beside(&server) } else { indexer };
        services.tasks.spawn(indexer.run(services.shutdown.clone()));
        services.tasks.spawn(server.serve(public, internal, services.shutdown.clone()));
        if !args.no_lakewriter {
            services.tasks.spawn(feed_lake(writer, services.shutdown.clone()));
        }
        let cell = NewCell {
            name: name.parse()?,
            region: region.parse()?,
            urls: vec![url],
            internal_url,
            weight: None,
            capacity: None,
            standby: None,
        };
        operator.add_cell(&cell).await?;
        cells.push(manifest::Cell {
            lake: folder.path().join(&name).join(LAKE),
            name,
            database_url,
            lakewriter_url: lakewriter.database_url,
            reconciler_url: reconciler.database_url,
        });
    }
    Ok(cells)
}

/// The settings of a cell's processes.
#[derive(Clone)]
pub struct Prepared {
    /// A superuser's.
    pub database_url: String,
    pub server: ServerSettings,
    pub indexer: Storage,
    pub lakewriter: LakeSettings,
    pub reconciler: LakeSettings,
}

/// Makes whatever a cell lacks.
pub async fn prepare(folder: &Path, secrets: &Secrets, name: &str, server: &Url) -> anyhow::Result<Prepared> {
    let own = folder.join(name);
    std::fs::create_dir_all(&own)?;
    let (root_key_file, signing_key_file) = (own.join("root.key"), own.join("signing.key"));
    let roots = Roots::only(RootKey::File(root_key_file.clone()));
    if !root_key_file.exists() {
        create_key_file(&root_key_file)?;
    }
    if !signing_key_file.exists() {
        create_signing_key(&signing_key_file, &*roots.open().await?).await?;
    }

    let database = format!("oml_{}_{}", secrets.id, name.replace('-', "_"));
    schema::create_database(server.as_str(), &database).await?;
    let mut owner = server.clone();
    owner.set_path(&database);
    schema::migrate(owner.as_str()).await?;
    let login = async |process: Process| {
        let (login, mut url) = (format!("{database}_{}", process.role().trim_start_matches("oml_")), owner.clone());
        schema::create_login(owner.as_str(), process, &login, &secrets.database_password).await?;
        // Parameters come after the user in a URL, and so take its place.
        url.query_pairs_mut().append_pair("user", &login).append_pair("password", &secrets.database_password);
        anyhow::Ok(String::from(url))
    };
    let (server, indexer, lakewriter, reconciler) = tokio::try_join!(
        login(Process::Server),
        login(Process::Indexer),
        login(Process::Lakewriter),
        login(Process::Reconciler)
    )?;
    let storage = |database_url| Storage { database_url, roots: roots.clone() };
    let lake = |database_url| LakeSettings { database_url, lake: Place::Folder(own.join(LAKE)) };
    let server = ServerSettings {
        storage: storage(server),
        signing_key_file,
        objects: Place::Folder(own.join("objects")),
        webhook_origins: Vec::new(),
        extractor: None,
        cluster_token: secrets.cluster_token.clone(),
        control_key: secrets.control_key(),
        rate_limit: 0,
        max_requests: ServerSettings::MAX_REQUESTS,
        search_memory: ServerSettings::SEARCH_MEMORY,
        reranker_dir: None,
        fetch_reranker: Some(|| Box::pin(oml_local::reranker())),
        database_connections: ServerSettings::CONNECTIONS,
        read_retention_days: ServerSettings::READ_RETENTION_DAYS,
        allowed_origins: Vec::new(),
    };
    Ok(Prepared {
        database_url: owner.into(),
        server,
        indexer: storage(indexer),
        lakewriter: lake(lakewriter),
        reconciler: lake(reconciler),
    })
}
