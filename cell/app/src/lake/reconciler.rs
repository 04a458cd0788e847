//! Comparing a tenant's lake with its journal, while both go on changing.
//!
//! The lake is read after the outbox's position is, so it must have all up to there. Whatever a later entry touches is
//! not judged.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use oml_api::crypto::sha256;
use oml_domain::{
    Digest, MemoryId, Seq, TenantId, Timestamp,
    lake::{Day, Differences, Figures, Part, Span},
};
use serde::Serialize;

use super::{BronzeRow, Fold, PAGE, Rows, SilverRow, is_sound, pages, step::Cursor};
use crate::{
    Error, Result,
    ports::{Lake, LakeFile, LakeSource, Table},
};

const EXAMPLES: usize = 20;
/// What has waited longer than this is no longer just on its way.
const STALLED: Duration = Duration::from_secs(15 * 60);
/// Well within the time for which replaced files are kept.
const FRESH_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Missing,
    Extra,
    Altered,
}

/// One row that is wrong, or one file that cannot be read.
#[derive(Debug, Serialize)]
pub struct Example {
    pub table: &'static str,
    pub verdict: Verdict,
    /// A position, a memory's id, a day or a path.
    pub row: String,
    /// The SHA-256 of the ciphertext in the lake, and in the database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digests: Option<[Option<Digest>; 2]>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub tenant: TenantId,
    /// The position up to which it was judged.
    pub through: Seq,
    #[serde(flatten)]
    pub differences: Differences,
    /// Rows that cannot be read from the database, and so are rightly absent.
    pub set_aside: u64,
    pub examples: Vec<Example>,
}

impl Report {
    pub fn is_clean(&self) -> bool {
        self.differences == Differences::default()
    }

    fn note(&mut self, table: Table, verdict: Verdict, row: impl ToString, digests: Option<[Option<Digest>; 2]>) {
        let Differences { missing, extra, altered } = &mut self.differences;
        *match verdict {
            Verdict::Missing => missing,
            Verdict::Extra => extra,
            Verdict::Altered => altered,
        } += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(Example { table: table.as_str(), verdict, row: row.to_string(), digests });
        }
    }
}

/// What the entries after the judged position have touched.
#[derive(Default)]
struct Later {
    memories: HashSet<String>,
    from: Option<Day>,
    rebuilds: bool,
}

type Suspect = (Verdict, String, [Option<Digest>; 2]);

pub struct Reconciler {
    pub source: Arc<dyn LakeSource>,
    lake: Box<dyn Lake>,
    read_at: Option<Instant>,
}

impl Reconciler {
    pub fn new(source: Arc<dyn LakeSource>, lake: Box<dyn Lake>) -> Self {
        Self { source, lake, read_at: None }
    }

    /// `None` if the tenant cannot be judged now: it is arriving or fenced, or its lake is being built again.
    pub async fn check(&mut self, tenant: TenantId, fold: &mut Fold) -> Result<Option<Report>> {
        if !self.source.head(tenant).await?.is_some_and(|head| is_sound(&head)) {
            return Ok(None);
        }
        let through = self.source.drained(tenant).await?;
        let lag = self.source.lag(tenant).await?;
        if lag > STALLED {
            return Err(Error::Unavailable(format!(
                "its lake is {} minutes behind. Is a lakewriter running?",
                lag.as_secs() / 60
            )));
        }
        let cursor = |lake: &dyn Lake| Cursor::of(lake, tenant);
        if self.read_at.is_none_or(|at| at.elapsed() > FRESH_FOR)
            || cursor(&*self.lake).is_none_or(|at| at.through < through)
        {
            self.lake.refresh().await?;
            self.read_at = Some(Instant::now());
        }
        if cursor(&*self.lake).is_some_and(|at| at.is_building() && at.through < through) {
            return Ok(None);
        }
        fold.advance(&*self.source, tenant, through).await?;
        let set_aside = fold.unreadable.len() as u64;
        let mut report =
            Report { tenant, through, differences: Differences::default(), set_aside, examples: Vec::new() };
        self.bronze(fold, &mut report).await?;
        let (suspects, mut days) = (self.silver(fold, &mut report).await?, self.gold(&mut report).await?);

        let Some(later) = self.later(tenant, through).await?.filter(|later| !later.rebuilds) else { return Ok(None) };
        for (verdict, id, digests) in suspects.into_iter().filter(|(_, id, _)| !later.memories.contains(id)) {
            report.note(Table::Silver, verdict, id, Some(digests));
        }
        let all: BTreeSet<_> = fold.days.keys().chain(days.keys()).copied().collect();
        for day in all.into_iter().filter(|day| later.from.is_none_or(|from| *day < from)) {
            let verdict = match (days.remove(&day), fold.days.get(&day)) {
                (found, wanted) if found.as_ref() == wanted => continue,
                (None, _) => Verdict::Missing,
                (_, None) => Verdict::Extra,
                _ => Verdict::Altered,
            };
            report.note(
                Table::Gold,
                verdict,
                &Timestamp::from_micros(i64::from(day.0).saturating_mul(86_400_000_000)).to_string()[..10],
                None,
            );
        }
        Ok(Some(report))
    }

    /// A file's next rows. One that cannot be read ends there, and is named.
    async fn next(
        &self,
        rows: &mut futures::stream::BoxStream<'_, Result<Rows>>,
        file: &LakeFile,
        report: &mut Report,
    ) -> Result<Option<Rows>> {
        match rows.next().await.transpose() {
            Err(Error::Broken(_)) => {
                report.note(file.table, Verdict::Missing, &file.path, None);
                Ok(None)
            }
            rows => rows,
        }
    }

    async fn bronze(&self, fold: &mut Fold, report: &mut Report) -> Result<()> {
        let (tenant, before) = (report.tenant, std::mem::take(&mut fold.checked));
        let (tags, mut found) = (self.lake.tags(Table::Bronze, tenant).await?, Vec::<Span>::new());
        for file in self.lake.files(Table::Bronze, tenant) {
            let (tag, span) = (tags.get(&file.path), file.part.map(Part::span));
            let (faults, mut runs) = (report.differences, Vec::<Span>::new());
            if tag.is_some() && before.get(&file.path) == tag {
                runs.extend(span);
            } else {
                let mut batches = self.lake.read(file);
                while let Some(Rows::Bronze(rows)) = self.next(&mut batches, file, report).await? {
                    self.compare_entries(rows, &mut runs, report).await?;
                }
            }
            if let Some(tag) = tag.filter(|_| faults == report.differences && runs == span.as_slice()) {
                fold.checked.insert(file.path.clone(), tag.clone());
            }
            found.extend(runs);
        }
        found.sort_unstable();
        let mut next = 1;
        for span in found.into_iter().chain([Span::at(Seq::MAX - 1)]) {
            for seq in (next..span.first.min(fold.seq + 1)).filter(|seq| !fold.unreadable.contains(seq)) {
                report.note(Table::Bronze, Verdict::Missing, seq, None);
            }
            (span.first..next.min(span.last + 1))
                .for_each(|twice| report.note(Table::Bronze, Verdict::Extra, twice, None));
            next = next.max(span.last + 1);
        }
        Ok(())
    }

    /// Adds the positions of the rows that the journal has to `runs`.
    async fn compare_entries(&self, rows: Vec<BronzeRow>, runs: &mut Vec<Span>, report: &mut Report) -> Result<()> {
        for rows in rows.chunk_by(|a, b| a.seq.checked_add(1) == Some(b.seq)) {
            let span = Span { first: rows[0].seq, last: rows[rows.len() - 1].seq };
            let stored = self.source.entries(report.tenant, span).await?.into_iter().filter_map(BronzeRow::of);
            let stored: HashMap<_, _> = stored.map(|row| (row.seq, row)).collect();
            for row in rows {
                let Some(wanted) = stored.get(&row.seq) else {
                    report.note(Table::Bronze, Verdict::Extra, row.seq, None);
                    continue;
                };
                if wanted != row {
                    report.note(Table::Bronze, Verdict::Altered, row.seq, None);
                }
                match runs.last_mut().filter(|run| run.last + 1 == row.seq) {
                    Some(run) => run.last = row.seq,
                    None => runs.push(Span::at(row.seq)),
                }
            }
        }
        Ok(())
    }

    /// Each memory as silver should have it, or `None` if it is set aside.
    async fn wanted(&self, tenant: TenantId, ids: &[MemoryId]) -> Result<HashMap<MemoryId, Option<SilverRow>>> {
        Ok(self
            .source
            .promoted_of(tenant, ids)
            .await?
            .into_iter()
            .map(|memory| (memory.id, SilverRow::of(memory)))
            .collect())
    }

    async fn silver(&self, fold: &Fold, report: &mut Report) -> Result<Vec<Suspect>> {
        let (tenant, mut unseen, mut suspects) = (report.tenant, fold.promoted.clone(), Vec::new());
        let digest = |row: Option<&SilverRow>| row.map(|row| sha256(&[&row.ciphertext]));
        for file in self.lake.files(Table::Silver, tenant) {
            let mut batches = self.lake.read(file);
            while let Some(Rows::Silver(rows)) = self.next(&mut batches, file, report).await? {
                let wanted = self
                    .wanted(tenant, &Vec::from_iter(rows.iter().filter_map(|row| row.memory_id.parse().ok())))
                    .await?;
                for row in rows {
                    let id = row.memory_id.parse().ok().filter(|id| unseen.remove(id));
                    let wanted = id.and_then(|id| wanted.get(&id)?.as_ref());
                    if wanted != Some(&row) {
                        let (verdict, digests) =
                            (id.map_or(Verdict::Extra, |_| Verdict::Altered), [digest(Some(&row)), digest(wanted)]);
                        suspects.push((verdict, row.memory_id, digests));
                    }
                }
            }
        }
        for ids in Vec::from_iter(unseen).chunks(PAGE as usize) {
            let wanted = self.wanted(tenant, ids).await?;
            for id in ids {
                match wanted.get(id) {
                    Some(None) => report.set_aside += 1,
                    row => {
                        suspects.push((Verdict::Missing, id.to_string(), [None, digest(row.and_then(Option::as_ref))]))
                    }
                }
            }
        }
        Ok(suspects)
    }

    /// By day alone: which workarea an event counts for depends on when the lake took it.
    async fn gold(&self, report: &mut Report) -> Result<BTreeMap<Day, Figures>> {
        let mut days = BTreeMap::<_, Figures>::new();
        for file in self.lake.files(Table::Gold, report.tenant) {
            let mut batches = self.lake.read(file);
            while let Some(Rows::Gold(rows)) = self.next(&mut batches, file, report).await? {
                rows.into_iter().for_each(|row| days.entry(row.day).or_default().add(row.figures));
            }
        }
        Ok(days)
    }

    async fn later(&self, tenant: TenantId, after: Seq) -> Result<Option<Later>> {
        let Some(head) = self.source.head(tenant).await?.filter(is_sound) else { return Ok(None) };
        let pages = pages(Span { first: after + 1, last: head.seq }, |page| self.source.entries(tenant, page));
        let later = pages.try_fold(Later::default(), async |mut later, page| {
            for entry in page.into_iter().filter_map(|row| BronzeRow::of(row)?.entry()) {
                later.memories.extend(entry.event.touches_in_silver().iter().map(MemoryId::to_string));
                later.from = later.from.or((!entry.event.measures().is_empty()).then(|| Day::of(entry.at)));
                later.rebuilds |= entry.event.rebuilds_lake();
            }
            Ok(later)
        });
        later.await.map(Some)
    }
}
