//! One Delta table: its log, and which files each tenant has in it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use deltalake_core::{
    DeltaResult, DeltaTable, DeltaTableError, ObjectStore, ObjectStoreError, Path, TableProperty, checkpoints,
    kernel::{
        Action, Add, Remove, Transaction,
        transaction::{CommitBuilder, CommitProperties},
    },
    logstore::LogStoreRef,
    operations::vacuum::VacuumMode,
    protocol::{DeltaOperation, SaveMode},
};
use futures::{StreamExt, stream};
use oml_app::ports::{LakeFile, Table};
use oml_domain::{TenantId, Timestamp, lake::Part};
use serde_json::json;

use crate::{columns, files};

/// The transaction id whose version is the lease's token.
const LEASE: &str = "oml-lakewriter";
/// The version of the columns and of the files' names.
const FORMAT: (&str, &str) = ("oml.format", "1");

pub struct Delta {
    table: Table,
    delta: DeltaTable,
    pub files: HashMap<TenantId, Vec<LakeFile>>,
    token: Option<i64>,
}

impl Delta {
    pub fn new(table: Table, log: LogStoreRef) -> Self {
        Self { table, delta: DeltaTable::new(log), files: HashMap::new(), token: None }
    }

    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.delta.object_store()
    }

    /// Says whether the table exists.
    pub async fn refresh(&mut self) -> DeltaResult<bool> {
        // From nothing, since the table may have been deleted and made again.
        (self.delta, self.files) = (DeltaTable::new(self.delta.log_store()), HashMap::new());
        if !self.delta.verify_deltatable_existence().await? {
            return Ok(false);
        }
        self.delta.load().await?;
        let snapshot = self.delta.snapshot()?;
        if snapshot.metadata().configuration().get(FORMAT.0).is_none_or(|format| format != FORMAT.1) {
            return Err(DeltaTableError::generic(format!(
                "{} is not a table of format {}",
                self.delta.table_url(),
                FORMAT.1
            )));
        }
        for file in snapshot.log_data() {
            if let Some(file) = files::describe(self.table, &file.path(), file.size().unsigned_abs()) {
                self.files.entry(file.tenant).or_default().push(file);
            }
        }
        Ok(true)
    }

    async fn create(&self) -> DeltaResult<()> {
        let properties = [
            (TableProperty::LogRetentionDuration.as_ref(), "interval 1 hours"),
            (TableProperty::DeletedFileRetentionDuration.as_ref(), "interval 1 hours"),
            // Every commit reads the log since the last checkpoint, and so does every query.
            (TableProperty::CheckpointInterval.as_ref(), "20"),
            FORMAT,
        ];
        let create = self.delta.create().with_table_name(self.table.as_str()).with_columns(columns::fields(self.table));
        let create = create.with_partition_columns([columns::PARTITION]).with_raise_if_key_not_exists(false);
        let create = create.with_commit_properties(CommitProperties::default().with_max_retries(0));
        create.with_configuration(properties.map(|(key, value)| (key, Some(value)))).await.map(drop)
    }

    pub async fn claim(&mut self, token: i64) -> DeltaResult<bool> {
        if !self.refresh().await? {
            self.create().await?;
            self.refresh().await?;
        }
        let holder = self.delta.snapshot()?.transaction_version(&*self.delta.log_store(), LEASE).await?;
        self.token = Some(token).filter(|token| holder <= Some(*token));
        if holder < Some(token) {
            self.commit(Vec::new(), Vec::new()).await?;
        }
        Ok(self.token.is_some())
    }

    pub async fn commit(&mut self, added: Vec<LakeFile>, removed: Vec<LakeFile>) -> DeltaResult<()> {
        let token = self.token.ok_or_else(|| DeltaTableError::generic("the table is not claimed"))?;
        let now = Timestamp::from(SystemTime::now()).micros() / 1000;
        let actions =
            added.iter().map(|file| add(file, now)).chain(removed.iter().map(|file| remove(file, now))).collect();
        // A commit that does not go on the very version that was read would be a replay, whatever its transaction id.
        let properties = CommitProperties::default().with_max_retries(0).with_cleanup_expired_logs(Some(false));
        let builder = CommitBuilder::from(properties.with_application_transaction(Transaction::new(LEASE, token)));
        let operation = DeltaOperation::Write {
            mode: SaveMode::Append,
            partition_by: Some(vec![columns::PARTITION.to_owned()]),
            predicate: None,
        };
        let committed = builder
            .with_actions(actions)
            .build(Some(self.delta.snapshot()?), self.delta.log_store(), operation)
            .await?;
        self.delta.state = Some(committed.snapshot());
        for file in removed {
            self.files.entry(file.tenant).or_default().retain(|kept| kept.path != file.path);
        }
        added.into_iter().for_each(|file| self.files.entry(file.tenant).or_default().push(file));
        self.files.retain(|_, files| !files.is_empty());
        Ok(())
    }

    /// The library's own deletion commits twice, and would bring in another leader's commits unnoticed.
    pub async fn vacuum(&mut self, retention: Duration) -> DeltaResult<()> {
        let vacuum = self
            .delta
            .clone()
            .vacuum()
            .with_mode(VacuumMode::Full)
            .with_dry_run(true)
            .with_enforce_retention_duration(false);
        let (_, plan) = vacuum
            .with_retention_period(chrono::TimeDelta::from_std(retention).map_err(DeltaTableError::generic)?)
            .await?;
        // A leader that was deposed does not know which files are live, and finds that out here.
        if !plan.files_deleted.is_empty() {
            self.commit(Vec::new(), Vec::new()).await?;
        }
        let doomed = stream::iter(plan.files_deleted).map(|path| Ok(Path::parse(path)?)).boxed();
        let mut deletions = self.store().delete_stream(doomed);
        while let Some(deleted) = deletions.next().await {
            if !matches!(deleted, Err(ObjectStoreError::NotFound { .. })) {
                deleted?;
            }
        }
        checkpoints::cleanup_metadata(&self.delta, None).await.map(drop)
    }
}

fn partition_values(file: &LakeFile) -> HashMap<String, Option<String>> {
    [(columns::PARTITION.to_owned(), Some(file.tenant.to_string()))].into()
}

/// The statistics outlive a vacuum, so they hold counts and positions alone.
fn add(file: &LakeFile, now: i64) -> Action {
    let stats = match file.part.filter(|_| file.table != Table::Gold).map(Part::span) {
        Some(span) => {
            json!({"numRecords": file.rows, "minValues": {"seq": span.first}, "maxValues": {"seq": span.last}, "nullCount": {"seq": 0}})
        }
        None => json!({"numRecords": file.rows}),
    };
    Action::Add(Add {
        path: file.path.clone(),
        partition_values: partition_values(file),
        size: file.bytes.cast_signed(),
        modification_time: now,
        data_change: true,
        stats: Some(stats.to_string()),
        ..Add::default()
    })
}

fn remove(file: &LakeFile, now: i64) -> Action {
    Action::Remove(Remove {
        path: file.path.clone(),
        data_change: true,
        deletion_timestamp: Some(now),
        extended_file_metadata: Some(true),
        partition_values: Some(partition_values(file)),
        size: Some(file.bytes.cast_signed()),
        ..Remove::default()
    })
}
