use futures::future::join_all;
use oml_domain::placement::TenantState;

use super::*;

#[tokio::test]
async fn a_tenant_is_provisioned_and_mapped_and_its_secret_is_not_kept() {
    let World { control, cell, key, dir } = World::start().await;
    let created = control.operator.create_tenant(&tenant("Acme")).await.unwrap();
    let admin: ApiKey = created.admin_key.unwrap().parse().unwrap();
    assert_eq!((admin.tenant(), admin.id()), (Some(created.id), created.admin_key_id.unwrap()));

    let (admin_key, admin_key_hash) = (admin.id(), admin.hash());
    let act = Act::Provision { name: name("acme"), admin_key, admin_key_hash };
    let signer = signer_of(&sha256(&[b"cell-1"]).0);
    assert_eq!(
        cell.provisions(),
        [Order { cell: signer.id, tenant: created.id, epoch: 1, operator: Some(key.id()), act }]
    );
    let shown: serde_json::Value = control.operator.get("/v1/tenants/acme", &()).await.unwrap();
    assert_eq!((&shown["cell"], &shown["epoch"], &shown["state"]), (&"cell-1".into(), &1.into(), &"active".into()));
    assert!(shown.get("move").unwrap().is_null());
    assert_eq!(control.map(&MapQuery::default()).await.unwrap().tenants[0].id, created.id);

    control.stop().await;
    let stored = std::fs::read(dir.path().join("raft.redb")).unwrap();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains(&admin_key.to_string()) && !stored.contains(SECRET));
    assert!(!stored.contains(admin.expose()) && !stored.contains(key.expose()) && !stored.contains(TOKEN));
}

#[tokio::test]
async fn racing_creations_respect_names_regions_and_capacity() {
    let world = World::start().await;
    let operator = &world.control.operator;
    for cell in ["us-1", "us-2"] {
        operator.add_cell(&NewCell { capacity: Some(2), ..world.cell.called(cell, "us").await }).await.unwrap();
    }
    let race = async |names: [&str; 5], region| {
        let wanted = names.map(|called| NewTenant { regions: vec![name(region)], ..tenant(called) });
        let answers = join_all(wanted.iter().map(|new| operator.create_tenant(new))).await;
        answers.into_iter().filter(Result::is_err).map(|answer| refused(answer).code).collect::<Vec<_>>()
    };
    assert_eq!(race(["same"; 5], "eu").await, [Code::AlreadyExists; 4]);
    assert_eq!(race(["a", "b", "c", "d", "e"], "us").await, [Code::WrongState]);
    let cells = operator.cells(&Paging::default()).await.unwrap().items;
    assert_eq!(cells.iter().map(|cell| cell.tenants).collect::<Vec<_>>(), [1, 2, 2]);
}

#[tokio::test]
async fn a_repeated_request_gets_the_same_ids_and_no_secret() {
    let world = World::start().await;
    let (keyed, acme) = (world.control.operator.with_idempotency_key("once"), tenant("acme"));
    let (a, b) = tokio::try_join!(keyed.create_tenant(&acme), keyed.create_tenant(&acme)).unwrap();
    assert_eq!((a.id, a.admin_key_id), (b.id, b.admin_key_id));
    assert_ne!(a.admin_key.is_some(), b.admin_key.is_some());
    assert_eq!(world.cell.provisions().len(), 1);

    assert_eq!(refused(keyed.create_tenant(&tenant("other")).await).code, Code::IdempotencyConflict);
    assert_eq!(refused(keyed.add_cell(&world.cell.called("cell-2", "eu").await).await).code, Code::IdempotencyConflict);
    assert_eq!(refused(keyed.with_idempotency_key(&"k".repeat(1025)).create_tenant(&acme).await).status, 422);
}

#[tokio::test]
async fn a_creation_that_the_cell_fails_leaves_nothing() {
    let world = World::start().await;
    let keyed = world.control.operator.with_idempotency_key("again");
    for (code, words) in [(Code::BadKey, "cluster token"), (Code::Unavailable, "`unavailable`")] {
        world.cell.mood.send_replace(Mood::Refusing(code));
        let problem = refused(keyed.create_tenant(&tenant("acme")).await);
        assert!(problem.status == 503 && problem.detail.contains(words), "{problem:?}");
        assert!(world.control.tenant_names().await.is_empty());
    }
    assert_eq!(world.cell.provisions().len(), 1 + 3, "only a passing fault is worth asking again");
    world.cell.mood.send_replace(Mood::Willing);
    assert!(keyed.create_tenant(&tenant("acme")).await.unwrap().admin_key.is_some());
}

#[tokio::test]
async fn a_caller_that_hangs_up_does_not_hold_the_name() {
    let world = World::start().await;
    let (operator, acme) = (&world.control.operator, tenant("acme"));
    world.cell.mood.send_replace(Mood::Stalled);
    let meanwhile = async {
        world.cell.has_orders(1).await;
        world.control.service.sweep().await.unwrap();
        assert_eq!(operator.tenant(&acme.name).await.unwrap().state, TenantState::Creating);
        assert!(world.control.map(&MapQuery::default()).await.unwrap().tenants.is_empty());
    };
    tokio::select! {
        _ = operator.create_tenant(&acme) => panic!("the cell has not answered"),
        () = meanwhile => {}
    }
    let (again, ()) = tokio::join!(operator.create_tenant(&acme), async {
        world.cell.has_orders(2).await;
        world.cell.mood.send_replace(Mood::Willing);
    });
    assert!(again.unwrap().admin_key.is_some());
}
