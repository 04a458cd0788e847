//! The kinds of memory: a small core, and the sub-kinds that workareas add below it.

use std::collections::BTreeMap;

use crate::{Caller, Directory, Event, Name, Refusal, limits};

pub const CORE: [&str; 10] =
    ["fact", STEERING, "decision", "procedure", "preference", EPISODE, "diagnosis", "artifact", DOCUMENT, PAGE];
const STEERING: &str = "steering";
const EPISODE: &str = "episode";
const DOCUMENT: &str = "document";
const PAGE: &str = "page";

/// The kind of a claim that names none.
pub fn fact() -> Name {
    Name::builtin(CORE[0])
}

/// A standing instruction.
pub fn steering() -> Name {
    Name::builtin(STEERING)
}

pub fn episode() -> Name {
    Name::builtin(EPISODE)
}

/// A memory that stands for its one file.
pub fn document() -> Name {
    Name::builtin(DOCUMENT)
}

pub fn page() -> Name {
    Name::builtin(PAGE)
}

/// The sub-kinds that a workarea has or inherits, each with the kinds above it, nearest first.
pub fn sub_kinds<'a>(directory: &'a Directory, workarea: &Name) -> BTreeMap<&'a Name, &'a [Name]> {
    let mut kinds = BTreeMap::new();
    for (kind, above) in directory.path(workarea).flat_map(|step| &step.kinds) {
        kinds.entry(kind).or_insert(&above[..]);
    }
    kinds
}

/// The kinds above one that a workarea knows.
pub fn above(directory: &Directory, workarea: &Name, kind: &Name) -> Result<Vec<Name>, Refusal> {
    if CORE.contains(&kind.as_str()) {
        return Ok(Vec::new());
    }
    let defined = directory.path(workarea).find_map(|step| step.kinds.get(kind));
    defined.cloned().ok_or_else(|| {
        let known: Vec<_> =
            CORE.into_iter().chain(sub_kinds(directory, workarea).into_keys().map(Name::as_str)).take(40).collect();
        Refusal::invalid(format!("`{kind}` is not a kind here. Use one of: {}.", known.join(", ")))
    })
}

/// Refuses a kind that no workarea of the caller's knows, so that a misspelt filter does not just find nothing.
pub fn check_known(directory: &Directory, caller: &Caller, kind: &Name) -> Result<(), Refusal> {
    let defines = |name: &Name| directory.path(name).any(|step| step.kinds.contains_key(kind));
    let is_known_in = |name: &Name| defines(name) && caller.reaches(directory, name);
    if CORE.contains(&kind.as_str()) || directory.workareas().any(|workarea| is_known_in(&workarea.name)) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("`{kind}` is not a kind. Use a sub-kind, or one of: {}.", CORE.join(", "))))
}

/// Adds a sub-kind to a workarea and those below it. None is ever changed or removed, since memories carry them.
pub(crate) fn define(
    directory: &Directory,
    caller: &Caller,
    workarea: Name,
    kind: Name,
    parent: Name,
) -> Result<Event, Refusal> {
    let place = caller.workarea(directory, &workarea)?;
    place.check_not_frozen()?;
    if above(directory, &workarea, &kind).is_ok() {
        return Err(Refusal::new(crate::Code::AlreadyExists, format!("`{kind}` is a kind here already.")));
    }
    let above = [vec![parent.clone()], above(directory, &workarea, &parent)?].concat();
    limits::KINDS.check("kinds", place.kinds.len() + 1)?;
    limits::KIND_DEPTH.check("parent", above.len())?;
    Ok(Event::KindDefined { workarea, kind, above })
}
