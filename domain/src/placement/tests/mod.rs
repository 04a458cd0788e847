mod duties;

use std::{collections::BTreeMap, time::Duration};

use proptest::prelude::*;
use uuid::Uuid;

use super::*;
use crate::{Code, Digest, Name, Refusal, Signer, TenantId, Timestamp};

fn name(prefix: &str, n: impl std::fmt::Display) -> Name {
    format!("{prefix}{n}").parse().unwrap()
}

fn id(n: u32) -> TenantId {
    Uuid::from_u128(n.into()).into()
}

fn cell(n: u8, region: u8, weight: Option<u32>, capacity: Option<u32>) -> CellSpec {
    let url = format!("http://cell-{n}");
    let site = Site { region: name("region-", region), urls: vec![url.clone()], internal_url: url };
    let signer = Signer { id: format!("{n:032x}").parse().unwrap(), public_key: n.to_string() };
    CellSpec { name: name("cell-", n), site, standby: None, signer, generation: 0, is_used: false, weight, capacity }
}

fn tenant(n: u32, regions: &[u8]) -> TenantSpec {
    TenantSpec {
        id: id(n),
        name: name("tenant-", n),
        regions: regions.iter().map(|region| name("region-", region)).collect(),
        admin_key: None,
    }
}

fn begin(n: u32) -> Change {
    Change::BeginTenant { spec: tenant(n, &[]), cell: name("cell-", 0) }
}

fn register(spec: CellSpec) -> Change {
    Change::RegisterCell(spec.into())
}

fn run(state: &mut Placement, change: Change) -> Result<Applied, Refusal> {
    state.apply(Command { at: Timestamp::default(), request: None, change })
}

fn with_cells(cells: impl IntoIterator<Item = CellSpec>) -> Placement {
    let mut state = Placement::default();
    for spec in cells {
        run(&mut state, register(spec)).unwrap();
    }
    state
}

fn request(key: u8, body: u8) -> Request {
    Request { key: Digest([key; 32]), body: Digest([body; 32]) }
}

fn hour(hour: u64) -> Timestamp {
    Timestamp::default().plus(Duration::from_secs(hour * 3600))
}

fn commands() -> impl Strategy<Value = Vec<Command>> {
    let states = prop::sample::select(vec![CellState::Active, CellState::Cordoned, CellState::Draining]);
    let moves = (0..3).map(|n| Wish::Move { to: name("cell-", n) });
    let wishes = prop::sample::select(Vec::from_iter(moves.chain([
        Wish::Abort,
        Wish::Suspend,
        Wish::Acknowledge,
        Wish::Delete,
    ])));
    let (reason, head) = (String::new(), Default::default());
    let steps = prop::sample::select(vec![
        Step::Verified { head },
        Step::Activated,
        Step::Failed { reason },
        Step::Done,
        Step::Diverged,
    ]);
    let change = prop_oneof![
            2 => (0..3u8, 0..2u8, prop::option::of(0..3u32), prop::option::of(0..5u32))
                .prop_map(|(n, region, weight, capacity)| register(cell(n, region, weight, capacity))),
            1 => (0..3u8, states).prop_map(|(n, state)| Change::SetCellState { cell: name("cell-", n), state }),
            6 => (0..10u32, 0..8u32, prop::collection::vec(0..2u8, 0..2), 0..3u8).prop_map(|(n, named, regions, at)| {
                let spec = TenantSpec { name: name("tenant-", named), ..tenant(n, &regions) };
                Change::BeginTenant { spec, cell: name("cell-", at) }
            }),
            4 => (0..10u32).prop_map(|n| Change::ActivateTenant { tenant: id(n) }),
            8 => (0..10u32, wishes).prop_map(|(n, wish)| Change::Ask { tenant: id(n), wish, operator: None }),
    12 => (0..10u32, 0..3u8, 1..4i64, steps).prop_map(|(n, at, epoch, step)| Change::Report { tenant: id(n), cell: name("cell-", at), epoch, step }),
    1 => (0..3u8, any::<bool>()).prop_map(|(n, force)| Change::RemoveCell { cell: name("cell-", n), force }),
    1 => (0..10u32).prop_map(|n| Change::AbandonTenant { tenant: id(n) }),
            1 => (0..10u32).prop_map(|n| Change::WithdrawTenant { tenant: id(n) }),
        ];
    let keyed = prop::option::weighted(0.2, (0..4u8, 0..2u8).prop_map(|(key, body)| request(key, body)));
    let command = (0..60u64, keyed, change).prop_map(|(at, request, change)| Command { at: hour(at), request, change });
    prop::collection::vec(command, 0..240)
}

proptest! {
    #![proptest_config(crate::properties::seeded(96))]

    #[test]
    fn every_history_keeps_the_rules(commands in commands()) {
        let mut state = Placement::default();
        for command in commands {
            let before = state.clone();
            if state.apply(command.clone()) != Ok(Applied::Changed) {
                prop_assert_eq!(&state, &before);
            }
            for cell in state.cells() {
                let held: Vec<_> = state.tenants_after(None).filter(|tenant| tenant.places().any(|place| *place == cell.name)).collect();
                prop_assert_eq!(held.len(), cell.tenants as usize);
                for Tenant { spec, .. } in held {
                    prop_assert!(spec.regions.is_empty() || spec.regions.contains(&cell.site.region));
                }
                if cell.tenants > before.cell(&cell.name).map_or(0, |cell| cell.tenants) {
                    prop_assert_eq!(cell.state, CellState::Active);
                    prop_assert!(cell.capacity.is_none_or(|capacity| cell.tenants <= capacity));
                }
            }
            for old in before.tenants_after(None) {
                    let Some(new) = state.tenant(old.spec.id) else {
                        let is_withdrawn = command.change == Change::WithdrawTenant { tenant: old.spec.id };
                        prop_assert!(is_withdrawn || matches!(old.task(), Some(Task::Create | Task::Delete)));
                        continue;
                    };
                    prop_assert!(new.epoch >= old.epoch && state.cell(&new.cell).is_ok());
                    let is_commit = matches!(command.change, Change::Report { step: Step::Verified { .. }, .. });
                    let was_going = old.task() == Some(&Task::Move { to: new.cell.clone() });
prop_assert!(new.cell == old.cell || is_commit && was_going);
                }
        }
        let restored: Placement = serde_json::from_str(&serde_json::to_string(&state).unwrap()).unwrap();
        prop_assert_eq!(restored, state);
    }

    #[test]
    fn following_the_changes_gives_every_route(commands in commands(), every in 1..10usize) {
        let (mut state, mut routes, mut seen) = (Placement::default(), BTreeMap::new(), 0);
        for commands in commands.chunks(every) {
            for command in commands {
                state.apply(command.clone()).ok();
            }
            routes.extend(state.routed_after(seen).map(|(_, id, route)| (id, route.cloned())));
            seen = state.version();
            prop_assert_eq!(state.routed_after(seen).count(), 0);
            let routed = state.tenants_after(None).filter(|tenant| !matches!(tenant.task(), Some(Task::Create | Task::Delete)));
                let routed: BTreeMap<_, _> = routed.map(|tenant| (tenant.spec.id, Some(tenant.cell.clone()))).collect();
                routes.retain(|_, cell| cell.is_some());
                prop_assert_eq!(&routes, &routed);
        }
    }

    #[test]
    fn a_cell_is_proposed_exactly_when_one_would_accept(commands in commands(), regions in prop::collection::vec(0..3u8, 0..3)) {
        let mut state = Placement::default();
        for command in commands {
            state.apply(command).ok();
        }
        let spec = tenant(99, &regions);
        let accepts = |cell: &Cell| {
            run(&mut state.clone(), Change::BeginTenant { spec: spec.clone(), cell: cell.name.clone() }).is_ok()
        };
        match state.propose(&spec, None) {
            Ok(cell) => prop_assert!(accepts(cell)),
            Err(_) => prop_assert!(!state.cells().any(accepts)),
        }
    }
}

#[test]
fn weights_share_out_new_tenants_and_a_new_cell_only_takes() {
    let two = with_cells([cell(0, 0, Some(1), None), cell(1, 0, Some(3), None)]);
    let three = with_cells([cell(0, 0, Some(1), None), cell(1, 0, Some(3), None), cell(2, 0, None, None)]);
    let mut heavy = 0;
    for spec in (0..400).map(|n| tenant(n, &[])) {
        let [old, new] = [&two, &three].map(|state| state.propose(&spec, None).unwrap().name.as_str());
        assert!(new == old || new == "cell-2");
        heavy += u32::from(old == "cell-1");
    }
    assert!((260..=340).contains(&heavy), "{heavy} of 400");
}

#[test]
fn registering_again_changes_only_what_is_given() {
    let mut state = with_cells([cell(0, 0, Some(5), Some(9))]);
    run(&mut state, begin(1)).unwrap();
    run(&mut state, Change::SetCellState { cell: name("cell-", 0), state: CellState::Cordoned }).unwrap();
    assert_eq!(run(&mut state, register(cell(0, 0, None, None))), Ok(Applied::Unchanged));

    let (before, site) =
        (state.clone(), Site { urls: vec!["http://elsewhere".to_owned()], ..cell(0, 0, None, None).site });
    run(&mut state, register(CellSpec { site: site.clone(), ..cell(0, 0, None, None) })).unwrap();
    assert_eq!(state.cells().next(), Some(&Cell { site, ..before.cells().next().unwrap().clone() }));
    assert!(state.version() > before.version());
    assert_eq!(run(&mut state, register(cell(0, 1, None, None))).unwrap_err().code, Code::WrongState);
}

#[test]
fn an_undone_creation_frees_its_name_place_and_idempotency_key() {
    let mut state = with_cells([cell(0, 0, None, Some(1))]);
    let first = Command { at: hour(0), request: Some(request(1, 1)), change: begin(1) };
    state.apply(first.clone()).unwrap();
    assert_eq!(run(&mut state, begin(1)).unwrap_err().code, Code::AlreadyExists);
    assert_eq!(run(&mut state, begin(2)).unwrap_err().code, Code::WrongState);

    run(&mut state, Change::AbandonTenant { tenant: id(1) }).unwrap();
    assert_eq!(run(&mut state, Change::ActivateTenant { tenant: id(1) }).unwrap_err().code, Code::Unavailable);
    assert_eq!(state.apply(Command { change: begin(3), ..first }), Ok(Applied::Changed));
}

#[test]
fn an_idempotency_key_is_kept_for_a_day() {
    let mut state = with_cells([cell(0, 0, None, None)]);
    let mut send =
        |at, body, n| state.apply(Command { at: hour(at), request: Some(request(1, body)), change: begin(n) });
    assert_eq!(send(0, 1, 1), Ok(Applied::Changed));
    assert_eq!(send(23, 1, 2), Ok(Applied::Replayed(Subject::Tenant(id(1)))));
    assert_eq!(send(23, 2, 2).unwrap_err().code, Code::IdempotencyConflict);
    assert_eq!(send(24, 2, 2), Ok(Applied::Changed));

    state.apply(Command { at: hour(48), request: None, change: begin(3) }).unwrap();
    assert_eq!(state.replay(request(1, 2), hour(24)), Ok(None), "the receipt is dropped, not only ignored");
}
