//! A sound history, with one violation planted in it at a time.

use oml_domain::{Digest, MemoryId, MemoryState::*};

use super::{Rule::*, *};
use crate::history::{Kept, Link};

const fn claim(tenant: usize, number: usize) -> Claim {
    Claim { tenant, number }
}

const PROMOTED: Claim = claim(0, 1);
const HELD: Claim = claim(0, 2);
const ERASED: Claim = claim(0, 3);
const REJECTED: Claim = claim(0, 4);
const FOREIGN: Claim = claim(1, 5);
const FOREIGN_ERASED: Claim = claim(1, 6);

fn id(number: usize) -> MemoryId {
    format!("{number:032x}").parse().unwrap()
}

fn call(history: &mut History, tenant: usize, began: Time, act: Act, outcome: Outcome) {
    history.calls.push(Call { tenant, router: 0, act, began, ended: began + 5, outcome });
}

fn read(history: &mut History, at: Time, act: Act, claims: &[Claim]) {
    call(history, 0, at, act, Outcome::Served(claims.to_vec()));
}

fn fail(history: &mut History, tenant: usize, at: Time, act: Act) {
    call(history, tenant, at, act, Outcome::Unavailable(String::new()));
}

/// Writes at 10, verdicts at 20, erasures at 30, and from 50 to 60 a fault of tenant 0.
fn sound() -> History {
    let mut history = History::default();
    let journal = Vec::from_iter((1..=3).map(|seq| Link {
        seq,
        prev: Digest([seq as u8 - 1; 32]),
        hash: Digest([seq as u8; 32]),
    }));
    history.endings = vec![Ending { journal, owners: 1, ..Ending::default() }; 2];
    for (claim, state) in [
        (PROMOTED, Promoted),
        (HELD, Held),
        (ERASED, Erased),
        (REJECTED, Rejected),
        (FOREIGN, Promoted),
        (FOREIGN_ERASED, Erased),
    ] {
        call(&mut history, claim.tenant, 10, Act::Write(claim), Outcome::Written(id(claim.number)));
        match state {
            Held => {}
            Rejected => call(&mut history, claim.tenant, 20, Act::Reject(claim), Outcome::Done),
            _ => call(&mut history, claim.tenant, 20, Act::Approve(claim), Outcome::Done),
        }
        let kept = Kept { id: id(claim.number), state, claim: (state != Erased).then_some(claim) };
        history.endings[claim.tenant].memories.push(kept);
    }
    for claim in [ERASED, FOREIGN_ERASED] {
        call(&mut history, claim.tenant, 30, Act::Erase(claim), Outcome::Done);
    }
    history.excuses.push(Excuse {
        scenario: String::new(),
        paths: vec![(0, 0)],
        files_only: false,
        began: 50,
        ended: 60,
    });
    for claim in [PROMOTED, FOREIGN] {
        for act in [Act::Read(claim), Act::Search] {
            call(&mut history, claim.tenant, 80, act, Outcome::Served(vec![claim]));
        }
    }
    history.heads.extend([0, 1].map(|tenant| (tenant, 2, Digest([2; 32]))));
    history
}

fn broken(plant: impl FnOnce(&mut History)) -> Vec<Rule> {
    let mut history = sound();
    plant(&mut history);
    Vec::from_iter(BTreeSet::from_iter(check(&history).into_iter().map(|violation| violation.rule)))
}

#[test]
fn what_overlaps_an_act_or_a_fault_may_go_either_way() {
    let rules = broken(|history| {
        read(history, 18, Act::Read(PROMOTED), &[PROMOTED]);
        read(history, 22, Act::Read(PROMOTED), &[]);
        read(history, 28, Act::Read(ERASED), &[]);
        read(history, 33, Act::Read(ERASED), &[ERASED]);
        read(history, 40, Act::Read(FOREIGN), &[]);
        fail(history, 0, 48, Act::Search);
        fail(history, 0, 52, Act::Approve(HELD));
        read(history, 70, Act::Search, &[HELD]);
        fail(history, 0, 55, Act::Write(claim(0, 9)));
        history.endings[0].memories.push(Kept { id: id(9), state: Held, claim: Some(claim(0, 9)) });
    });
    assert_eq!(rules, []);
}

#[test]
fn each_planted_violation_is_found_and_no_other() {
    type Plant = fn(&mut History);
    let plants: [(Rule, Plant); 32] = [
        (TooLittleDone, |history| drop(history.calls.pop())),
        (TooLittleDone, |history| {
            history.calls.retain(|call| call.act != Act::Erase(FOREIGN_ERASED));
            history.endings[1].memories[1] = Kept { id: id(6), state: Promoted, claim: Some(FOREIGN_ERASED) };
        }),
        (TooLittleDone, |history| history.heads.retain(|head| head.0 != 1)),
        (CrossedTenants, |history| read(history, 15, Act::Lease, &[HELD, FOREIGN])),
        (Lost, |history| _ = history.endings[0].memories.remove(1)),
        (Lost, |history| history.endings[0].memories[0].state = Held),
        (Lost, |history| history.endings[0].memories[3].state = Held),
        (Lost, |history| history.endings[0].memories[1].claim = None),
        (Lost, |history| history.endings[0].memories[0] = Kept { id: id(1), state: Erased, claim: None }),
        (Lost, |history| read(history, 40, Act::Read(PROMOTED), &[])),
        (Doubled, |history| history.endings[0].memories.push(Kept { id: id(9), state: Held, claim: Some(HELD) })),
        (ServedHeld, |history| read(history, 40, Act::Search, &[HELD])),
        (ServedHeld, |history| read(history, 40, Act::Search, &[REJECTED])),
        (ServedHeld, |history| read(history, 12, Act::Search, &[PROMOTED])),
        (ServedHeld, |history| history.endings[0].memories[1].state = Promoted),
        (ServedErased, |history| read(history, 40, Act::Search, &[ERASED])),
        (ServedErased, |history| history.endings[0].memories[2].claim = Some(ERASED)),
        (CrossedTenants, |history| read(history, 40, Act::Read(FOREIGN), &[FOREIGN])),
        (CrossedTenants, |history| {
            history.endings[0].memories.push(Kept { id: id(9), state: Held, claim: Some(FOREIGN) })
        }),
        (NotOneOwner, |history| history.shared.push((0, 55))),
        (NotOneOwner, |history| history.endings[1].owners = 0),
        (NotOneOwner, |history| history.endings[1].owners = 2),
        (NotOneChain, |history| history.endings[1].journal[2].prev = Digest([9; 32])),
        (NotOneChain, |history| _ = history.endings[1].journal.remove(0)),
        (NotOneChain, |history| _ = history.heads.insert((0, 3, Digest([9; 32])))),
        (NotOneChain, |history| history.endings[0].flaw = Some("a signature".to_owned())),
        (DidNotConverge, |history| history.behind.push("a lake".to_owned())),
        (HealthyTenantFailed, |history| fail(history, 1, 55, Act::Search)),
        (HealthyTenantFailed, |history| fail(history, 0, 61, Act::Search)),
        (HealthyTenantFailed, |history| {
            history.excuses[0].files_only = true;
            fail(history, 0, 55, Act::Search);
        }),
        (WrongAnswer, |history| call(history, 0, 55, Act::Lease, Outcome::Wrong("500".to_owned()))),
        (BadLog, |history| history.bad_lines.push("a key".to_owned())),
    ];
    for (number, (rule, plant)) in plants.into_iter().enumerate() {
        assert_eq!(broken(plant), [rule], "plant {number}");
    }
}
