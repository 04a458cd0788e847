//! Bringing a folder of pages up to date. A page keeps its name through its memory's versions.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result};
use oml_api::{
    Client, ClientError, Paging,
    memories::{Memory, MemoryQuery},
};
use oml_domain::{Code, MemoryId, MemoryState, Name, text};
use serde::Serialize;

use super::page::{self, INDEX, KEY_PREFIX, Page, Saved};
use crate::{app::App, connect::Role, out, pages};

const TITLE_TOKENS: usize = 16;
const SLUG_CHARS: usize = 48;

#[derive(Default, Serialize)]
struct Outcome {
    written: usize,
    unchanged: usize,
    removed: Vec<String>,
    /// The pages that people have changed, which were left as they are.
    edited: Vec<String>,
}

/// What has become of the memory that a page was written from.
enum Fate {
    /// This version is to be exported.
    Current(MemoryId),
    /// It is served, but is no part of this export.
    Elsewhere,
    /// It is demoted or erased, or the key does not read it.
    Unserved,
    Erased,
}

/// Also says whether the page says what a later version does, as it will once its edit is approved.
async fn fate(
    client: &Client,
    page: &Page,
    mut id: MemoryId,
    exported: &HashMap<MemoryId, &Memory>,
) -> Result<(Fate, bool)> {
    let mut is_approved = false;
    loop {
        let version = match exported.get(&id) {
            Some(current) => Memory::clone(current),
            None => match client.memory(id).await {
                Err(ClientError::Refused(problem)) if problem.code == Code::NotFound => {
                    return Ok((Fate::Unserved, is_approved));
                }
                answer => answer?,
            },
        };
        is_approved |= page.front.id != Some(id) && page.is_said_by(&version);
        let fate = match (version.state, version.superseded_by) {
            (MemoryState::Superseded, Some(next)) => {
                id = next;
                continue;
            }
            (MemoryState::Promoted, _) if exported.contains_key(&id) => Fate::Current(id),
            (MemoryState::Promoted, _) => Fate::Elsewhere,
            (MemoryState::Erased, _) => Fate::Erased,
            _ => Fate::Unserved,
        };
        return Ok((fate, is_approved));
    }
}

pub async fn run(app: &App, folder: &Path, workarea: Option<Name>) -> Result<()> {
    let client = app.client(Role::Reader)?;
    let page = async |Paging { cursor, limit }| {
        client.memories(&MemoryQuery { workarea: workarea.clone(), cursor, limit, ..MemoryQuery::default() }).await
    };
    let mut memories = pages::all(None, page).await?;
    // A folder has no fence.
    if let fenced @ 1.. = memories.extract_if(.., |memory| memory.simulation.is_some() || memory.self_signed).count() {
        out::note(format_args!("Left out, as self-signed or simulated: {fenced}."));
    }
    let by_id: HashMap<_, _> = memories.iter().map(|memory| (memory.id, memory)).collect();
    let added: HashMap<_, _> = memories
        .iter()
        .filter_map(|memory| Some((memory.claim.key.as_ref()?.strip_prefix(KEY_PREFIX)?, memory.id)))
        .collect();
    std::fs::create_dir_all(folder).with_context(|| format!("Cannot create {}", folder.display()))?;

    let (mut outcome, mut names, mut taken) = (Outcome::default(), HashMap::new(), HashSet::from([INDEX.to_owned()]));
    for Saved { name, page, is_edited } in page::read_all(folder)? {
        let source = page.ok().and_then(|page| Some((page.front.id.or(added.get(name.as_str()).copied())?, page)));
        let (fate, is_approved) = match source {
            Some((id, page)) => fate(&client, &page, id, &by_id).await?,
            None => (Fate::Elsewhere, false),
        };
        let is_edited = is_edited && !is_approved;
        let is_spared = match fate {
            // After a merge two pages lead to one memory, and only the first goes on.
            Fate::Current(id) if is_edited || !names.contains_key(&id) => {
                names.entry(id).or_insert_with(|| name.clone());
                is_edited
            }
            Fate::Unserved if is_edited => {
                out::note(format_args!(
                    "The memory of {name} is no longer served, and may have been erased. Delete the page."
                ));
                true
            }
            Fate::Current(_) | Fate::Unserved | Fate::Erased => {
                std::fs::remove_file(folder.join(&name)).with_context(|| format!("Cannot remove {name}"))?;
                outcome.removed.push(name);
                continue;
            }
            Fate::Elsewhere => is_edited,
        };
        taken.insert(name.to_lowercase());
        outcome.edited.extend(is_spared.then_some(name));
    }
    for memory in &memories {
        names.entry(memory.id).or_insert_with(|| new_name(memory, &mut taken));
    }

    let (site, spared) = (Site::new(&memories, &by_id, &names), HashSet::<String>::from_iter(outcome.edited.clone()));
    let pages =
        memories.iter().map(|memory| (names[&memory.id].as_str(), Page::of(memory).render(&site.links(memory))));
    for (name, file) in pages
        .chain([(INDEX, Page::default().render(&site.index(&memories)))])
        .filter(|(name, _)| !spared.contains(*name))
    {
        let is_new = write(&folder.join(name), &file?).with_context(|| format!("Cannot write {name}"))?;
        *if is_new { &mut outcome.written } else { &mut outcome.unchanged } += 1;
    }
    app.show(&outcome, |Outcome { written, unchanged, removed, edited }| {
        edited.iter().for_each(|name| out::note(format_args!("Left as it was edited: {name}")));
        out::line(format_args!("{written} written, {unchanged} unchanged, {} removed.", removed.len()))
    })
}

/// Whether the file had to change. It is replaced whole or not at all.
fn write(path: &Path, content: &str) -> std::io::Result<bool> {
    if std::fs::read_to_string(path).is_ok_and(|old| old.replace("\r\n", "\n") == content) {
        return Ok(false);
    }
    let as_usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(as_usual).tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(content.as_bytes())?;
    draft.persist(path)?;
    Ok(true)
}

/// The start of its title, and the end of its id, which is the random part.
fn new_name(memory: &Memory, taken: &mut HashSet<String>) -> String {
    let (title, id) = (text::folded(&memory.headline(TITLE_TOKENS)), memory.id.to_string());
    let words: Vec<_> =
        title.split(|c: char| !c.is_alphanumeric() || out::is_hidden(c)).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("-").chars().take(SLUG_CHARS).collect();
    let named = |ending: &str| format!("{}-{ending}.md", slug.trim_end_matches('-')).trim_start_matches('-').to_owned();
    Some(named(&id[24..])).filter(|name| taken.insert(name.clone())).unwrap_or_else(|| named(&id))
}

/// How the pages link to each other.
struct Site<'a> {
    memories: &'a HashMap<MemoryId, &'a Memory>,
    names: &'a HashMap<MemoryId, String>,
    /// The pages that link to each.
    incoming: HashMap<MemoryId, Vec<MemoryId>>,
}

fn outgoing(memory: &Memory) -> impl Iterator<Item = (String, MemoryId)> {
    let sources = memory.envelope.derives_from.iter().map(|id| ("derives from".to_owned(), *id));
    sources.chain(memory.edges.iter().map(|edge| (out::word(&edge.relation).replace('_', " "), edge.target)))
}

impl<'a> Site<'a> {
    fn new(all: &[Memory], memories: &'a HashMap<MemoryId, &'a Memory>, names: &'a HashMap<MemoryId, String>) -> Self {
        let mut incoming = HashMap::<_, Vec<_>>::new();
        for memory in all {
            outgoing(memory).for_each(|(_, target)| incoming.entry(target).or_default().push(memory.id));
        }
        Self { memories, names, incoming }
    }

    fn link(&self, id: MemoryId) -> Option<String> {
        let path: String = url::form_urlencoded::byte_serialize(self.names.get(&id)?.as_bytes()).collect();
        Some(format!(
            "[{}]({})",
            out::markdown(&self.memories.get(&id)?.headline(TITLE_TOKENS)),
            path.replace('+', "%20")
        ))
    }

    fn links(&self, memory: &Memory) -> Vec<String> {
        let incoming = self.incoming.get(&memory.id).into_iter().flatten().map(|id| ("linked from".to_owned(), *id));
        let links =
            outgoing(memory).chain(incoming).filter_map(|(how, id)| Some(format!("- {how} {}", self.link(id)?)));
        links
            .chain(memory.claim.attachments.iter().map(|file| format!("- has the file {}", out::markdown(&file.name))))
            .collect()
    }

    fn index(&self, all: &[Memory]) -> Vec<String> {
        let mut sections = BTreeMap::<_, BTreeMap<_, _>>::new();
        for memory in all {
            sections
                .entry((&memory.workarea, &memory.envelope.kind))
                .or_default()
                .insert(&self.names[&memory.id], memory.id);
        }
        let section = |((workarea, kind), ids): ((&Name, &Name), BTreeMap<_, MemoryId>)| {
            let links = ids.into_values().filter_map(|id| Some(format!("- {}", self.link(id)?)));
            [format!("\n## {}\n", out::markdown(&format!("{workarea} / {kind}")))].into_iter().chain(links)
        };
        sections.into_iter().flat_map(section).collect()
    }
}
