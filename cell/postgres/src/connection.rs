//! Pooled connections, each fenced to one tenant while it is out.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use deadpool::managed::{self, Metrics, PoolError, QueueMode, RecycleError, RecycleResult};
use oml_app::{Error, Result};
use oml_domain::{Refusal, TenantId};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::Notify;
use tokio_postgres::{AsyncMessage, Client, Config, Row, Statement, error::Severity};
use tokio_postgres_rustls::MakeRustlsConnect;
use tracing::{Instrument, Span};

use crate::sql::Sql;

/// The channel on which the server tells the indexer that there are new passages.
pub const PASSAGES_CHANNEL: &str = "oml_passages";

/// Every statement is written to have one good plan, by index, whatever the statistics say. Commits are flushed even
/// where the server's default says otherwise, and a client that stalls cannot keep a tenant's head locked.
const SETTINGS: &str =
    "set plan_cache_mode = force_generic_plan; set enable_seqscan = off; set enable_bitmapscan = off;
    set enable_hashjoin = off; set enable_mergejoin = off; set jit = off; set max_parallel_workers_per_gather = 0;
    set default_transaction_isolation = 'read committed';
    set statement_timeout = '60s'; set idle_in_transaction_session_timeout = '30s';
    select set_config('oml.start', concat(extract(epoch from pg_postmaster_start_time()), ' ', oid, ' '), false)
    from pg_database where datname = current_database();
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'";

/// For the rest of a transaction that copies, compares or purges a whole tenant.
pub const UNHURRIED: &str =
    "set local statement_timeout = '30min'; set local idle_in_transaction_session_timeout = '30min';
    set local datestyle = 'iso'";

const PATIENCE: Duration = Duration::from_secs(5);
const SILENT_FOR: Duration = Duration::from_secs(30);

/// How to reach the database.
#[derive(Clone)]
pub struct Database {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Database {
    /// TLS, where the URL's `sslmode` leads to it, is verified against the system's roots.
    pub fn new(url: &str) -> Result<Self> {
        let mut config: Config =
            url.parse().map_err(|error| Error::broken(format_args!("bad database URL: {}", describe(&error))))?;
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(PATIENCE);
        }
        // A failover can leave a connection with no reset, and the kernel would wait on it for hours.
        if config.get_tcp_user_timeout().is_none() && config.get_keepalives_interval().is_none() {
            config.tcp_user_timeout(SILENT_FOR).keepalives_idle(SILENT_FOR / 3).keepalives_interval(SILENT_FOR / 6);
        }
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map_err(Error::broken)?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_no_client_auth()) })
    }

    pub fn user(&self) -> Option<&str> {
        self.config.get_user()
    }

    pub fn login(&self) -> Option<(&str, &str)> {
        self.user().zip(str::from_utf8(self.config.get_password()?).ok())
    }

    /// A connection of its own. Its notifications, if it listens for any, go to `notified`.
    pub async fn connect(&self, notified: Option<Arc<Notify>>) -> Result<Client> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await.map_err(fault)?;
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                if let (AsyncMessage::Notification(_), Some(notified)) = (message, &notified) {
                    notified.notify_one();
                }
            }
        });
        Ok(client)
    }
}

/// The server's own message, without the detail, which can quote a row.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(error), _) => format!("{} ({})", error.message(), error.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

pub fn fault(error: tokio_postgres::Error) -> Error {
    if error.code().is_some_and(|code| code.code() == "OM421") {
        return Refusal::misdirected().into();
    }
    // The classes of errors that pass: connection, read-only or timed-out transaction, rollback, resources, shutdown.
    let passing = error
        .code()
        .is_none_or(|code| ["08", "25", "40", "53", "57", "58"].iter().any(|class| code.code().starts_with(class)));
    // Whatever its class, a panic is the database's end and not the statement's fault.
    let has_crashed = error.as_db_error().is_some_and(|error| error.parsed_severity() == Some(Severity::Panic));
    let why = format!("PostgreSQL: {}", describe(&error));
    if passing || has_crashed { Error::Unavailable(why) } else { Error::Broken(why) }
}

/// Values are bound, so a statement's text holds none. Work that no request asked for starts no trace.
fn span_of(statement: &str) -> Span {
    if Span::current().is_none() {
        return Span::none();
    }
    tracing::trace_span!("sql", otel.kind = "client", db.system.name = "postgresql", db.query.text = statement)
}

pub struct Link {
    client: Client,
    statements: Mutex<HashMap<String, Statement>>,
    /// What row security lets it see, if that is known.
    tenant: Option<TenantId>,
    in_transaction: bool,
    /// Whether it should listen, and could not because the database was a standby.
    is_deaf: bool,
}

struct Manager {
    database: Database,
    notified: Option<Arc<Notify>>,
}

impl managed::Manager for Manager {
    type Type = Link;
    type Error = Error;

    async fn create(&self) -> Result<Link> {
        let client = self.database.connect(self.notified.clone()).await?;
        client.batch_execute(SETTINGS).await.map_err(fault)?;
        let is_deaf = self.notified.is_some()
            && match client.batch_execute(&format!("listen {PASSAGES_CHANNEL}")).await {
                Err(error) if error.code() == Some(&tokio_postgres::error::SqlState::READ_ONLY_SQL_TRANSACTION) => true,
                listening => listening.map(|()| false).map_err(fault)?,
            };
        Ok(Link { client, statements: Mutex::default(), tenant: None, in_transaction: false, is_deaf })
    }

    async fn recycle(&self, link: &mut Link, _: &Metrics) -> RecycleResult<Error> {
        if link.client.is_closed() || link.is_deaf { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}

pub struct Pool(managed::Pool<Manager>, i64);

impl Pool {
    pub fn new(database: Database, size: usize, notified: Option<Arc<Notify>>) -> Result<Self> {
        let builder = managed::Pool::builder(Manager { database, notified }).max_size(size).queue_mode(QueueMode::Lifo);
        let builder =
            builder.runtime(deadpool::Runtime::Tokio1).wait_timeout(Some(PATIENCE)).create_timeout(Some(PATIENCE));
        builder.build().map(|pool| Self(pool, 0)).map_err(Error::broken)
    }

    /// The same pool, for a process whose embedder has this vector space.
    pub fn in_space(self, space: i64) -> Self {
        Self(self.0, space)
    }

    /// A connection that sees no tenant's rows.
    pub async fn unfenced(&self) -> Result<Conn> {
        self.get(uuid::Uuid::nil().into()).await
    }

    pub async fn get(&self, tenant: TenantId) -> Result<Conn> {
        let started = Instant::now();
        let link = self.0.get().await;
        metrics::histogram!("oml_database_wait_seconds").record(started.elapsed());
        let link = link.map_err(|error| match error {
            PoolError::Backend(error) => error,
            other => Error::Unavailable(format!("no database connection: {other}")),
        })?;
        let mut conn = Conn { link: Some(link), tenant, space: self.1, has_new_passages: false };
        if conn.link().tenant != Some(tenant) {
            // Unknown while the change is on its way, in case this future is dropped.
            conn.link_mut().tenant = None;
            conn.execute(conn.sql().text("select set_config('oml.tenant', $1::uuid::text, false)")).await?;
            conn.link_mut().tenant = Some(tenant);
        }
        Ok(conn)
    }
}

/// A connection that is out of the pool. Statements that are awaited together are pipelined.
pub struct Conn {
    /// `None` only while it is being dropped.
    link: Option<managed::Object<Manager>>,
    tenant: TenantId,
    /// The id of the vector space of this process's embedder.
    pub space: i64,
    /// Whether its transaction has left work for the indexer.
    pub has_new_passages: bool,
}

impl Conn {
    fn link(&self) -> &Link {
        self.link.as_ref().expect("a connection keeps its link until it is dropped")
    }

    fn link_mut(&mut self) -> &mut Link {
        self.link.as_mut().expect("a connection keeps its link until it is dropped")
    }

    pub fn client(&self) -> &Client {
        &self.link().client
    }

    /// A statement in which `$1` is the tenant.
    pub fn sql<'a>(&self) -> Sql<'a> {
        Sql::new(self.tenant)
    }

    async fn prepare(&self, text: &str) -> Result<Statement> {
        let statements = || self.link().statements.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(statement) = statements().get(text) {
            return Ok(statement.clone());
        }
        let statement = self.client().prepare_typed(text, &[tokio_postgres::types::Type::UUID]).await.map_err(fault)?;
        statements().insert(text.to_owned(), statement.clone());
        Ok(statement)
    }

    pub async fn query(&self, sql: Sql<'_>) -> Result<Vec<Row>> {
        let rows =
            async { self.client().query(&self.prepare(&sql.text).await?, &sql.parameters()).await.map_err(fault) };
        rows.instrument(span_of(&sql.text)).await
    }

    pub async fn query_one(&self, sql: Sql<'_>) -> Result<Row> {
        self.query(sql).await?.pop().ok_or_else(|| Error::broken("a row that must exist does not"))
    }

    pub async fn execute(&self, sql: Sql<'_>) -> Result<()> {
        self.query(sql).await.map(drop)
    }

    /// Begins a transaction with `how`, and runs its first statement, in one round trip.
    pub async fn begin(&mut self, how: &str, first: Sql<'_>) -> Result<Vec<Row>> {
        self.link_mut().in_transaction = true;
        // Statements are sent in the order in which they are first polled.
        let begin = async { self.client().batch_execute(how).await.map_err(fault) };
        Ok(tokio::try_join!(biased; begin, self.query(first))?.1)
    }

    pub async fn end_transaction(&mut self) -> Result<()> {
        self.client().batch_execute("commit").instrument(span_of("commit")).await.map_err(fault)?;
        self.link_mut().in_transaction = false;
        Ok(())
    }
}

impl Drop for Conn {
    /// A connection that is still in a transaction is closed, which rolls it back, and never reused.
    fn drop(&mut self) {
        drop(self.link.take().filter(|link| link.in_transaction).map(managed::Object::take));
    }
}
