//! Random writes and verdicts by several identities, after which the constitution must hold.

use std::collections::BTreeSet;

use proptest::{collection::vec, option, prelude::*};

use super::{World, id, name, seeded};
use crate::{
    Access, Blind, Digest, Entry, Envelope, Event, KeyId, Labels, Memory, MemoryId, MemoryState, PolicyChange, Role,
    State,
    admission::{Admission, Draft, admit},
    can, lineage,
    review::{Decision, judge, lease},
    workarea,
};

/// Keys 0 and 1 are of one principal.
const PRINCIPALS: [usize; 5] = [1, 1, 2, 3, 4];

#[derive(Clone, Debug)]
enum Act {
    Write { text: usize, chain: Option<usize>, derives_from: Option<usize>, supersedes: Option<usize> },
    Judge { memory: usize, approve: bool },
}

fn acts() -> impl Strategy<Value = Vec<(usize, Act)>> {
    let earlier = || option::weighted(0.3, 0..100_usize);
    let write = (0..12_usize, option::of(0..2_usize), earlier(), earlier())
        .prop_map(|(text, chain, derives_from, supersedes)| Act::Write { text, chain, derives_from, supersedes });
    let judge =
        (0..100_usize, proptest::bool::weighted(0.85)).prop_map(|(memory, approve)| Act::Judge { memory, approve });
    vec((0..PRINCIPALS.len(), prop_oneof![1 => write, 2 => judge]), 1..80)
}

fn play(world: &mut World, written: &mut Vec<MemoryId>, key: KeyId, act: Act) {
    // Among the last few, so that acts meet on the same memories.
    let pick = |n: usize| written.iter().rev().nth(n % 5).copied();
    match act {
        Act::Write { text, chain, derives_from, supersedes } => {
            let fingerprint = id(1000 + text * 3 + chain.map_or(0, |chain| chain + 1));
            let labels = Labels { subject: Blind::NONE, fingerprint, chain: chain.map(id) };
            let envelope =
                Envelope { derives_from: derives_from.and_then(pick).into_iter().collect(), ..Envelope::default() };
            let (new, supersedes) = (id(world.journal.len()), supersedes.and_then(pick));
            let draft = Draft { envelope, supersedes, labels, ..Draft::default() };
            if let Ok(Admission::New(events)) = admit(&world.state, &world.permit(key), new, &name(1), &draft) {
                world.state.label(new, labels);
                world.record(events);
                written.push(new);
            }
        }
        Act::Judge { memory, approve } => {
            let Some(memory) = pick(memory).and_then(|id| world.state.memory(id)) else { return };
            // A serve is made whether or not the queue would give one, since the verdict must check for itself.
            let (permit, decision) = (world.permit(key), if approve { Decision::Approve } else { Decision::Reject });
            let serve = lease(&permit, id(0), memory);
            world.record(judge(&world.state, &permit, Some(&serve), Digest::default(), decision).unwrap_or_default());
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn only_enough_independent_approvals_make_a_memory_readable(approvals in 1..=2_u8, acts in acts()) {
        let (mut world, mut written) = (World::new(&[0]), Vec::new());
        let change = PolicyChange { approvals: Some(approvals), ..PolicyChange::default() };
        world.record([workarea::set_policy(world.state.directory(), &world.permit(id(0)), &name(1), change).unwrap()]);
        let keys = PRINCIPALS.map(|principal| world.issue(principal, Role::Dreamer, Access::to(name(0))));
        let reader = world.issue(9, Role::Reader, Access::to(name(0)));
        acts.into_iter().for_each(|(key, act)| play(&mut world, &mut written, keys[key], act));

        let (state, reader) = (&world.state, world.permit::<can::Read>(reader));
        let memories: Vec<&Memory> = written.iter().map(|id| state.memory(*id).unwrap()).collect();
        for memory in &memories {
            let approvers: BTreeSet<_> = world.journal.iter().filter_map(|entry| match entry.event {
                Event::Approved { memory: id, approver, .. } if id == memory.id => Some(approver.principal),
                _ => None,
            }).collect();
            let lineage = lineage::closure(state, memory.id).unwrap();
            prop_assert!(lineage.iter().all(|ancestor| !approvers.contains(&ancestor.origin.author.principal)));
            prop_assert_eq!(reader.sees(state, memory), approvers.len() >= approvals.into());
            prop_assert_eq!(memory.shelf().is_some(), reader.sees(state, memory));
            let successors = memories.iter().filter(|other| other.origin.supersedes == Some(memory.id) && other.promoted.is_some());
            prop_assert!(successors.count() <= 1);
        }
        for chain in 0..2 {
            prop_assert!(state.labelled(id(chain)).filter(|memory| memory.state == MemoryState::Promoted).count() <= 1);
        }

        let mut replayed = State::default();
        for entry in &world.journal {
            replayed.project(&serde_json::from_str::<Entry>(&serde_json::to_string(entry).unwrap()).unwrap()).unwrap();
        }
        prop_assert!(memories.iter().all(|memory| replayed.memory(memory.id) == Some(memory)));
    }
}
