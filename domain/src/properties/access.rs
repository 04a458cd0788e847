//! Access, against a model made of plain sets.

use std::collections::BTreeSet;

use proptest::{collection::vec, prelude::*};

use super::{World, name, seeded};
use crate::{Access, Grant, Role, can, key};

const SIZE: usize = 9;

fn tree() -> impl Strategy<Value = Vec<usize>> {
    (1..SIZE).map(|child| 0..child).collect::<Vec<_>>()
}

/// Grants with their exceptions, and denials.
type Plan = (Vec<(usize, Vec<usize>)>, Vec<usize>);

fn plan() -> impl Strategy<Value = Plan> {
    (vec((0..SIZE, vec(1..SIZE, 0..3)), 1..4), vec(1..SIZE, 0..2))
}

fn access((grants, deny): &Plan) -> Access {
    let names = |numbers: &[usize]| numbers.iter().copied().map(name).collect();
    Access {
        grants: grants.iter().map(|(top, except)| Grant { workarea: name(*top), except: names(except) }).collect(),
        deny: names(deny),
    }
}

fn below(parents: &[usize], tops: &[usize]) -> BTreeSet<usize> {
    let mut set: BTreeSet<_> = tops.iter().copied().collect();
    for (n, parent) in parents.iter().enumerate() {
        if set.contains(parent) {
            set.insert(n + 1);
        }
    }
    set
}

fn reached(parents: &[usize], (grants, deny): &Plan) -> BTreeSet<usize> {
    let granted = grants
        .iter()
        .flat_map(|(top, except)| &below(parents, &[*top]) - &below(parents, except))
        .collect::<BTreeSet<_>>();
    &granted - &below(parents, deny)
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_scope_is_the_grants_less_exceptions_and_denials(parents in tree(), plan in plan(), named in 0..SIZE) {
        let (mut world, expected) = (World::new(&parents), reached(&parents, &plan));
        let key = world.issue(1, Role::Reader, access(&plan));
        let (permit, directory) = (world.permit::<can::Read>(key), world.state.directory());
        let names = |set: &BTreeSet<usize>| set.iter().copied().map(name).collect::<Vec<_>>();
        prop_assert_eq!(permit.scope(directory, None).unwrap().workareas, names(&expected));
        let within = permit.scope(directory, Some(&name(named))).ok().map(|scope| scope.workareas);
        prop_assert_eq!(within, expected.contains(&named).then(|| names(&(&expected & &below(&parents, &[named])))));
    }

    #[test]
    fn no_key_issues_a_key_that_reaches_further(parents in tree(), issuer in plan(), wanted in plan()) {
        let mut world = World::new(&parents);
        let (admin, is_within) = (world.issue(1, Role::Admin, access(&issuer)), reached(&parents, &wanted).is_subset(&reached(&parents, &issuer)));
        let directory = world.state.directory();
        prop_assert_eq!(access(&issuer).contains(directory, &access(&wanted)), is_within);
        let issued = key::issue(directory, &world.permit(admin), world.key(2, Role::Admin, access(&wanted)));
        prop_assert!(is_within || issued.is_err());
    }
}
