//! Bringing one tenant's lake one step nearer to its journal.
//!
//! A step only writes files. It can be done again from any point before the commit to bronze, with the same result.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use oml_domain::{
    Event, MemoryId, Seq, TenantId,
    lake::{Day, Figures, Measure, Part, Span, covered, extend},
};

use super::{BronzeRow, GoldRow, PAGE, Rows, SilverRow, has_lake, hash_at, is_sound, pages};
use crate::{
    Error, Result,
    ports::{JournalRow, Lake, LakeFile, LakeSource, Table, Whereabouts},
};

/// What a step leaves to commit.
#[derive(Default)]
pub struct Edit {
    pub added: Vec<LakeFile>,
    pub removed: Vec<LakeFile>,
    /// How far the lake will then have the journal.
    pub through: Option<Seq>,
    pub has_more: bool,
}

/// A tenant's bronze files, if they are all ours and follow each other.
#[derive(Default)]
pub struct Cursor {
    spans: Vec<Span>,
    pub through: Seq,
    pub hash: u64,
    base: Option<Seq>,
}

impl Cursor {
    /// Whether it has yet to reach where the journal stood when it was begun.
    pub fn is_building(&self) -> bool {
        Some(self.through) < self.base
    }

    pub fn of(lake: &dyn Lake, tenant: TenantId) -> Option<Self> {
        let mut parts = lake.files(Table::Bronze, tenant).iter().map(|file| file.part).collect::<Option<Vec<_>>>()?;
        parts.sort_unstable_by_key(|part| part.span());
        let Some(&Part::Bronze { hash, base, .. }) = parts.last() else { return Some(Self::default()) };
        let spans: Vec<_> = parts.iter().map(|part| part.span()).collect();
        let is_ours = Table::ALL.iter().flat_map(|table| lake.files(*table, tenant)).all(|file| file.part.is_some());
        Some(Self { through: covered(&spans).filter(|_| is_ours)?, spans, hash, base: Some(base) })
    }
}

/// What the new entries mean for the other tables.
#[derive(Default)]
struct News {
    touched: BTreeSet<MemoryId>,
    /// Each with its entry's position and day. A veto has its workarea in place of a memory.
    counted: Vec<(Seq, Day, Measure, Result<MemoryId, String>)>,
    last_rebuild: Seq,
    /// Whether an entry could not be understood, and so may have retracted anything.
    is_unclear: bool,
    set_aside: Vec<Seq>,
}

impl News {
    fn read(page: Vec<JournalRow>, after: Seq) -> (Vec<BronzeRow>, Self) {
        let (mut rows, mut news) = (Vec::with_capacity(page.len()), Self::default());
        for row in page {
            let (seq, row) = (row.seq, BronzeRow::of(row));
            match (seq > after).then(|| row.as_ref().and_then(BronzeRow::entry)) {
                Some(Some(entry)) => news.hear(seq, Day::of(entry.at), &entry.event),
                Some(None) => news.is_unclear = true,
                None => {}
            }
            news.set_aside.extend(row.is_none().then_some(seq));
            rows.extend(row);
        }
        (rows, news)
    }

    fn hear(&mut self, seq: Seq, day: Day, event: &Event) {
        let workarea = || if let Event::Vetoed { workarea, .. } = event { workarea.to_string() } else { String::new() };
        self.touched.extend(event.touches_in_silver());
        self.counted
            .extend(event.measures().into_iter().map(|(measure, id)| (seq, day, measure, id.ok_or_else(workarea))));
        self.last_rebuild = if event.rebuilds_lake() { seq } else { self.last_rebuild };
    }

    fn join(&mut self, later: Self) {
        self.touched.extend(later.touched);
        self.counted.extend(later.counted);
        self.set_aside.extend(later.set_aside);
        (self.last_rebuild, self.is_unclear) =
            (self.last_rebuild.max(later.last_rebuild), self.is_unclear || later.is_unclear);
    }
}

pub struct Step<'a> {
    pub source: &'a dyn LakeSource,
    pub lake: &'a dyn Lake,
    pub tenant: TenantId,
}

impl Step<'_> {
    pub async fn take(&self) -> Result<Edit> {
        let Self { source, lake, tenant } = *self;
        let head = match source.head(tenant).await? {
            Some(head) if is_sound(&head) => head,
            Some(head) if !has_lake(head.tenure) && !head.is_lost => return Ok(self.drop_all()),
            _ => return Ok(Edit::default()),
        };
        let Some(Cursor { mut spans, through, hash, base }) = Cursor::of(lake, tenant) else {
            return Ok(self.drop_all());
        };
        if through > 0 && hash_at(source, tenant, through).await? != Some(hash) {
            return Ok(self.drop_all());
        }
        let Some(span) = extend(&mut spans, head.seq) else {
            return Ok(Edit { through: Some(through), ..Edit::default() });
        };
        let hash = hash_at(source, tenant, span.last).await?.ok_or_else(|| Error::broken("the journal has a gap"))?;
        let (is_first, base) = (base.is_none(), base.unwrap_or(head.seq));

        let mut edit = Edit { through: Some(span.last), has_more: span.last < head.seq, ..Edit::default() };
        let (mut news, mut set_aside) = (News::default(), Vec::new());
        let (bronze, silver) = tokio::try_join!(
            self.bronze(Part::Bronze { span, hash, base }, through, &mut news),
            self.silver(span, &mut set_aside)
        )?;
        if news.last_rebuild > base {
            return Ok(self.drop_all());
        }
        edit.added.extend(bronze.into_iter().chain(silver));
        let places = self.whereabouts(&news).await?;

        // With no bronze, whatever the other tables have is left over, and is replaced.
        let kept = |table| if is_first { &[] } else { lake.files(table, tenant) };
        edit.removed
            .extend(Table::ALL.iter().filter(|_| is_first).flat_map(|table| lake.files(*table, tenant)).cloned());
        let mut stale = BTreeSet::from([span]);
        let touched = news.touched.iter().filter_map(|id| Some(Span::at(places.get(id)?.seq)));
        // A step that was cut short may have left silver in other spans than bronze has now.
        let astray = kept(Table::Silver).iter().filter_map(span_of).filter(|old| spans.binary_search(old).is_err());
        for changed in touched.chain(astray).chain(news.is_unclear.then_some(Span { first: 1, last: Seq::MAX })) {
            let from = spans.partition_point(|span| span.last < changed.first);
            stale.extend(spans[from..].iter().take_while(|span| span.overlaps(changed)));
        }
        for older in stale.iter().filter(|older| **older != span) {
            edit.added.extend(self.silver(*older, &mut set_aside).await?);
        }
        let is_replaced = |file: &&LakeFile| {
            span_of(file).is_none_or(|old| {
                spans.binary_search(&old).is_err() || file.table == Table::Silver && stale.contains(&old)
            })
        };
        edit.removed.extend(kept(Table::Bronze).iter().chain(kept(Table::Silver)).filter(is_replaced).cloned());

        match self.gold(kept(Table::Gold), &news, &places, span.last, &mut edit).await {
            Err(Error::Broken(_)) if !is_first => return Ok(self.drop_all()),
            outcome => outcome?,
        }
        set_aside.extend(news.set_aside);
        if is_first || !set_aside.is_empty() {
            source.set_aside(tenant, &set_aside, is_first).await?;
        }
        if !set_aside.is_empty() {
            tracing::error!(%tenant, seqs = ?set_aside, "rows that cannot be read are left out of the lake");
        }
        Ok(edit)
    }

    /// Bronze goes first and alone, since the other tables are believed for as long as it is there.
    fn drop_all(&self) -> Edit {
        let files = |table| self.lake.files(table, self.tenant).to_vec();
        let removed = Some(files(Table::Bronze)).filter(|bronze| !bronze.is_empty());
        let removed = removed.unwrap_or_else(|| [files(Table::Silver), files(Table::Gold)].concat());
        Edit { has_more: !removed.is_empty(), removed, ..Edit::default() }
    }

    async fn bronze(&self, part: Part, after: Seq, news: &mut News) -> Result<Option<LakeFile>> {
        let read = async |page| {
            let page = self.source.entries(self.tenant, page).await?;
            Ok(tokio::task::spawn_blocking(move || News::read(page, after)).await?)
        };
        let rows = pages(part.span(), read).map_ok(|(rows, heard)| {
            news.join(heard);
            Rows::Bronze(rows)
        });
        self.lake.write(self.tenant, part, rows.boxed()).await
    }

    async fn silver(&self, span: Span, set_aside: &mut Vec<Seq>) -> Result<Option<LakeFile>> {
        let rows = pages(span, |page| self.source.promoted_in(self.tenant, page)).map_ok(|page| {
            let mut rows = Vec::with_capacity(page.len());
            for memory in page {
                match (memory.seq, SilverRow::of(memory)) {
                    (_, Some(row)) => rows.push(row),
                    (seq, None) => set_aside.push(seq),
                }
            }
            Rows::Silver(rows)
        });
        self.lake.write(self.tenant, Part::Silver(span), rows.boxed()).await
    }

    async fn whereabouts(&self, news: &News) -> Result<HashMap<MemoryId, Whereabouts>> {
        let counted = news.counted.iter().filter_map(|(.., id)| id.as_ref().ok());
        let (ids, mut places) =
            (Vec::from_iter(counted.chain(&news.touched).copied().collect::<BTreeSet<_>>()), HashMap::new());
        for ids in ids.chunks(8 * PAGE as usize) {
            places.extend(self.source.whereabouts(self.tenant, ids).await?);
        }
        Ok(places)
    }

    /// Gold is added to, not made again, so it has a cursor of its own.
    async fn gold(
        &self,
        files: &[LakeFile],
        news: &News,
        places: &HashMap<MemoryId, Whereabouts>,
        through: Seq,
        edit: &mut Edit,
    ) -> Result<()> {
        let after = files.iter().filter_map(span_of).map(|span| span.last).max().unwrap_or(0);
        let mut runs = BTreeMap::<i64, BTreeMap<_, Figures>>::new();
        for (_, day, measure, whose) in news.counted.iter().filter(|(seq, ..)| *seq > after) {
            let (workarea, simulated) = match whose {
                Ok(id) => places
                    .get(id)
                    .map(|place| (place.workarea.clone(), place.fence.is_simulation()))
                    .unwrap_or_default(),
                Err(workarea) => (workarea.clone(), false),
            };
            runs.entry(day.run()).or_default().entry((*day, workarea, simulated)).or_default().count(*measure);
        }
        for (run, mut figures) in runs {
            for old in files.iter().filter(|file| matches!(file.part, Some(Part::Gold { run: of, .. }) if of == run)) {
                let mut batches = self.lake.read(old);
                while let Some(Rows::Gold(rows)) = batches.try_next().await? {
                    rows.into_iter().for_each(|row| {
                        figures.entry((row.day, row.workarea, row.simulated)).or_default().add(row.figures)
                    });
                }
                edit.removed.push(old.clone());
            }
            let rows = figures.into_iter().map(|((day, workarea, simulated), figures)| GoldRow {
                day,
                workarea,
                simulated,
                figures,
            });
            let rows = stream::iter([Ok(Rows::Gold(rows.collect()))]).boxed();
            edit.added.extend(self.lake.write(self.tenant, Part::Gold { run, through }, rows).await?);
        }
        Ok(())
    }
}

fn span_of(file: &LakeFile) -> Option<Span> {
    file.part.map(Part::span)
}
