use super::*;
use crate::{Epoch, tenure::Tenure};

/// Three cells, with so many tenants in the first.
fn settled(tenants: u32) -> Placement {
    let mut state = with_cells([cell(0, 0, None, None), cell(1, 0, Some(2), None), cell(2, 1, None, None)]);
    for n in 0..tenants {
        run(&mut state, begin(n)).unwrap();
        run(&mut state, Change::ActivateTenant { tenant: id(n) }).unwrap();
    }
    state
}

fn ask(state: &mut Placement, wish: Wish) -> Result<Applied, Refusal> {
    run(state, Change::Ask { tenant: id(0), wish, operator: None })
}

fn go(state: &mut Placement, to: u8) {
    ask(state, Wish::Move { to: name("cell-", to) }).unwrap();
}

fn report(state: &mut Placement, (at, epoch): (u8, Epoch), step: Step) -> bool {
    run(state, Change::Report { tenant: id(0), cell: name("cell-", at), epoch, step }) == Ok(Applied::Changed)
}

fn verified() -> Step {
    Step::Verified { head: Default::default() }
}

fn holding(tenure: Tenure, epoch: Epoch) -> Holding {
    Holding { tenant: id(0), epoch, tenure, head: (5, Digest::default()) }
}

fn moved() -> Placement {
    let mut state = settled(1);
    go(&mut state, 1);
    assert!(
        report(&mut state, (0, 2), verified())
            && report(&mut state, (1, 2), Step::Activated)
            && report(&mut state, (1, 2), Step::Done)
    );
    state
}

#[test]
fn a_move_is_either_committed_or_aborted() {
    let mut aborted = settled(1);
    go(&mut aborted, 1);
    let mut committed = aborted.clone();
    ask(&mut aborted, Wish::Abort).unwrap();
    assert!(!report(&mut aborted, (0, 2), verified()) && !report(&mut aborted, (0, 3), verified()));
    assert!(report(&mut committed, (0, 2), verified()) && ask(&mut committed, Wish::Abort).is_err());
    assert!(!report(&mut committed, (0, 2), Step::Diverged), "a roll from before the commit fenced the tenant");
    assert_eq!(
        [&aborted, &committed].map(|state| state.cells().map(|cell| cell.tenants).collect::<Vec<_>>()),
        [[1, 0, 0], [0, 1, 0]]
    );
}

#[test]
fn only_a_copy_that_is_known_to_be_stale_is_purged() {
    let (mut state, source) = (moved(), name("cell-", 0));
    assert_eq!(state.judge(&source, &holding(Tenure::Fenced, 1)), Some(Finding::Stray { epoch: 2 }));
    assert_eq!(state.judge(&source, &holding(Tenure::Frozen, 2)), Some(Finding::Report(Step::Strayed)));
    assert!(report(&mut state, (1, 2), Step::Strayed));
    assert_eq!(state.judge(&source, &holding(Tenure::Frozen, 2)), Some(Finding::Stray { epoch: 3 }));
    assert_eq!(state.judge(&source, &holding(Tenure::Serving, 3)), Some(Finding::Unknown));
    assert_eq!(state.judge(&source, &holding(Tenure::Arriving, 4)), None);
    assert_eq!(state.judge(&source, &Holding { tenant: id(7), ..holding(Tenure::Serving, 1) }), Some(Finding::Unknown));
    assert!(report(&mut state, (1, 3), Step::Diverged) && report(&mut state, (1, 4), Step::Done));
    assert_eq!(state.judge(&source, &holding(Tenure::Frozen, 2)), None);
}

#[test]
fn a_restored_state_finds_the_owner_whichever_cell_it_hears_first() {
    let mut moving = settled(1);
    go(&mut moving, 1);
    let truths = [
        ([(Tenure::Frozen, 2), (Tenure::Serving, 2)], 1),
        ([(Tenure::Gone, 2), (Tenure::Sending, 3)], 1),
        ([(Tenure::Serving, 3), (Tenure::Arriving, 2)], 0),
        ([(Tenure::Serving, 5), (Tenure::Frozen, 5)], 0),
        ([(Tenure::Frozen, 4), (Tenure::Serving, 4)], 1),
    ];
    for (backup, (truth, owner)) in [settled(1), moving].iter().flat_map(|backup| truths.map(|truth| (backup, truth))) {
        for order in [[0, 1], [1, 0]] {
            let mut state = Placement::default();
            run(&mut state, Change::Restore { lineage: 1, state: backup.clone().into() }).unwrap();
            assert!(ask(&mut state, Wish::Move { to: name("cell-", 2) }).is_err());
            for at in order {
                let holdings = vec![holding(truth[at].0, truth[at].1)];
                run(&mut state, Change::Reconcile { cell: name("cell-", at), holdings }).unwrap();
            }
            let tenant = state.tenant(id(0)).unwrap();
            assert_eq!(
                (&tenant.cell, tenant.epoch, tenant.task()),
                (&name("cell-", owner), truth[owner].1, None),
                "{truth:?} {order:?}"
            );
        }
    }
}

#[test]
fn a_standby_must_be_where_the_tenants_allow_and_a_failover_raises_every_epoch() {
    let mut state = settled(1);
    let standby =
        |region| register(CellSpec { standby: Some(cell(9, region, None, None).site), ..cell(0, 0, None, None) });
    run(&mut state, Change::BeginTenant { spec: tenant(1, &[0, 1]), cell: name("cell-", 0) }).unwrap();
    assert!(run(&mut state, standby(2)).unwrap_err().detail.contains("does not allow `region-2`"));
    run(&mut state, standby(1)).unwrap();
    assert!(run(&mut state, Change::BeginTenant { spec: tenant(2, &[0]), cell: name("cell-", 0) }).is_err());
    go(&mut state, 1);

    let failover = Change::FailOver {
        cell: name("cell-", 0),
        generation: 1,
        short: Vec::new(),
        absent: Vec::new(),
        operator: None,
    };
    assert_eq!(
        [run(&mut state, failover.clone()), run(&mut state, failover)],
        [Ok(Applied::Changed), Ok(Applied::Unchanged)]
    );
    let tenant = state.tenant(id(0)).unwrap();
    assert_eq!((tenant.epoch, tenant.task()), (3, Some(&Task::Acknowledge { witnessed: 0 })));
    assert!(run(&mut state, register(cell(0, 1, None, None))).unwrap_err().detail.contains("failed over to"));
    assert!(run(&mut state, register(CellSpec { name: name("alias-", 1), ..cell(1, 0, None, None) })).is_err());
}

#[test]
fn plans_follow_weights_and_pass_over_cells_that_are_down() {
    let (state, count) =
        (settled(8), |plan: &Plan, to| plan.moves.iter().filter(|planned| planned.to == name("cell-", to)).count());
    let plan = state.plan_rebalance(|_| true);
    assert_eq!((count(&plan, 1), count(&plan, 2)), (4, 2));
    let plan = state.plan_drain(&name("cell-", 0), |cell| *cell != name("cell-", 1));
    assert_eq!((count(&plan, 2), plan.stuck.len()), (8, 0));
    assert_eq!(state.plan_drain(&name("cell-", 0), |_| false).stuck.len(), 8);
    assert_eq!(moved().plan_rebalance(|_| true), Plan::default());
}

#[test]
fn a_cell_that_a_restored_state_has_forgotten_brings_its_tenants_back() {
    let (mut state, source) = (settled(1), name("cell-", 0));
    let seen = Seen { size: 5, root: Digest::default(), head: Digest::default(), note: String::new(), at: hour(0) };
    run(&mut state, Change::Witness { cell: source.clone(), checkpoints: vec![(id(0), 1, seen)] }).unwrap();
    assert_eq!(state.judge(&source, &holding(Tenure::Frozen, 1)), Some(Finding::Report(Step::Diverged)));
    assert!(report(&mut state, (0, 1), Step::Diverged) && report(&mut state, (0, 2), Step::Missing));
    run(&mut state, register(CellSpec { is_used: true, ..cell(3, 0, None, None) })).unwrap();
    run(&mut state, Change::Reconcile { cell: name("cell-", 3), holdings: vec![holding(Tenure::Serving, 2)] }).unwrap();
    let tenant = state.tenant(id(0)).unwrap();
    assert_eq!((&tenant.cell, tenant.state()), (&name("cell-", 3), TenantState::Active));
}

#[test]
fn a_tenant_whose_target_is_lost_goes_back_to_its_frozen_source() {
    let (mut activating, target) = (settled(1), name("cell-", 1));
    run(&mut activating, register(CellSpec { standby: Some(cell(9, 0, None, None).site), ..cell(1, 0, None, None) }))
        .unwrap();
    go(&mut activating, 1);
    report(&mut activating, (0, 2), verified());
    let mut purging = activating.clone();
    report(&mut purging, (1, 2), Step::Activated);
    assert!(run(&mut activating, Change::RemoveCell { cell: target.clone(), force: false }).is_err());
    run(&mut activating, Change::RemoveCell { cell: target.clone(), force: true }).unwrap();
    run(
        &mut purging,
        Change::FailOver { cell: target, generation: 1, short: Vec::new(), absent: vec![id(0)], operator: None },
    )
    .unwrap();
    for tenant in [&activating, &purging].map(|state| state.tenant(id(0)).unwrap()) {
        assert_eq!(
            (&tenant.cell, tenant.epoch, tenant.task()),
            (&name("cell-", 0), 3, Some(&Task::Acknowledge { witnessed: 0 }))
        );
    }
}
