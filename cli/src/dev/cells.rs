//! The cells of `oml dev`. Each has its own database, logins and keys, as in production.

use std::{path::Path, sync::Arc};

use anyhow::Context;
use oml_api::{Client, control::NewCell};
use oml_app::ports::{Embedder, SystemClock};
use oml_cell::{
    Indexer, Server, ServerSettings, Storage, create_key_file,
    schema::{self, Process},
};
use url::Url;

use super::{Secrets, Services, files::Folder, free_port, manifest};

const REGIONS: [&str; 8] = ["eu-west", "us-east", "ap-south", "us-west", "eu-north", "ap-east", "sa-east", "af-south"];

/// Starts `wanted` cells, and any more that the folder has, and tells the control plane where they are.
pub async fn start(
    folder: &Folder,
    wanted: u8,
    database: &Url,
    embedder: &Arc<dyn Embedder>,
    operator: &Client,
    services: &mut Services,
) -> anyhow::Result<Vec<manifest::Cell>> {
    let names = (1..).zip(REGIONS).map(|(number, region)| (number, format!("cell-{number}"), region));
    let mut cells = Vec::new();
    for (_, name, region) in
        names.take_while(|(number, name, _)| *number <= wanted || folder.path().join(name).exists())
    {
        let (database_url, settings, indexer) = prepare(folder.path(), &folder.secrets, &name, database)
            .await
            .with_context(|| format!("cannot set up {name}"))?;
        let (server, indexer) = tokio::try_join!(
            Server::open(settings, embedder.clone(), Arc::new(SystemClock)),
            Indexer::open(&indexer, embedder.clone(), None)
        )?;
        let ((public, url), (internal, internal_url)) = (free_port().await?, free_port().await?);
        services.tasks.spawn(server.serve(public, internal, services.shutdown.clone()));
        services.tasks.spawn(indexer.run(services.shutdown.clone()));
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
        cells.push(manifest::Cell { name, database_url });
    }
    Ok(cells)
}

/// Makes whatever a cell lacks. Gives its superuser URL, and the settings of its server and its indexer.
pub async fn prepare(
    folder: &Path,
    secrets: &Secrets,
    name: &str,
    server: &Url,
) -> anyhow::Result<(String, ServerSettings, Storage)> {
    let keys = folder.join(name);
    std::fs::create_dir_all(&keys)?;
    let (root_key_file, signing_key_file) = (keys.join("root.key"), keys.join("signing.key"));
    for file in [&root_key_file, &signing_key_file].into_iter().filter(|file| !file.exists()) {
        create_key_file(file)?;
    }

    let database = format!("oml_{}_{}", secrets.id, name.replace('-', "_"));
    schema::create_database(server.as_str(), &database).await?;
    let mut owner = server.clone();
    owner.set_path(&database);
    schema::migrate(owner.as_str()).await?;
    let storage = async |process: Process| {
        let (login, mut url) = (format!("{database}_{}", process.role().trim_start_matches("oml_")), owner.clone());
        schema::create_login(owner.as_str(), process, &login, &secrets.database_password).await?;
        // Parameters come after the user in a URL, and so take its place.
        url.query_pairs_mut().append_pair("user", &login).append_pair("password", &secrets.database_password);
        anyhow::Ok(Storage {
            database_url: url.into(),
            root_key_file: root_key_file.clone(),
            old_root_key_files: Vec::new(),
        })
    };
    let settings = ServerSettings {
        storage: storage(Process::Server).await?,
        signing_key_file,
        objects_dir: keys.join("objects"),
        extractor: None,
        cluster_token: secrets.cluster_token.clone(),
        control_key: secrets.control_key(),
        rate_limit: 0,
        database_connections: ServerSettings::CONNECTIONS,
        read_retention_days: ServerSettings::READ_RETENTION_DAYS,
        allowed_origins: Vec::new(),
    };
    Ok((owner.to_string(), settings, storage(Process::Indexer).await?))
}
