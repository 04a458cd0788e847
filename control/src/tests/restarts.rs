use super::*;

#[tokio::test]
async fn the_state_comes_back_from_the_snapshot_and_the_log() {
    let World { control, cell: _cell, key, dir } = World::start().await;
    let first = control.operator.with_idempotency_key("first").create_tenant(&tenant("first")).await.unwrap();
    control.service.node.compact().await.unwrap();
    control.operator.create_tenant(&tenant("second")).await.unwrap();
    let map = control.map(&MapQuery::default()).await.unwrap();
    control.stop().await;

    let control = Running::start(dir.path(), &key, false).await;
    assert_eq!(control.map(&MapQuery::default()).await.unwrap(), map);
    let again = control.operator.with_idempotency_key("first").create_tenant(&tenant("first")).await.unwrap();
    assert_eq!((again.id, again.admin_key), (first.id, None));
}

#[tokio::test]
async fn a_creation_cut_off_by_a_crash_is_undone() {
    let World { control, cell, key, dir } = World::start().await;
    control.operator.create_tenant(&tenant("whole")).await.unwrap();
    cell.mood.send_replace(Mood::Stalled);
    let (half, crashed) = (tenant("half"), TempDir::new().unwrap());
    let (answer, ()) = tokio::join!(control.operator.create_tenant(&half), async {
        cell.has_orders(2).await;
        // The open file is what a `kill -9` at this moment would leave.
        std::fs::copy(dir.path().join("raft.redb"), crashed.path().join("raft.redb")).unwrap();
        control.shutdown.cancel();
    });
    assert_eq!(refused(answer).code, Code::Unavailable);
    control.stop().await;

    cell.mood.send_replace(Mood::Willing);
    for dir in [&crashed, &dir] {
        let control = Running::start(dir.path(), &key, true).await;
        assert_eq!(control.tenant_names().await, ["whole"]);
        assert!(control.operator.create_tenant(&half).await.unwrap().admin_key.is_some());
    }
}

#[tokio::test]
async fn a_newly_configured_operator_key_replaces_the_old() {
    let World { control, key, dir, .. } = World::start().await;
    control.stop().await;
    let control = Running::start(dir.path(), &ApiKey::generate(None), true).await;
    assert_eq!(control.operator.cells(&Paging::default()).await.unwrap().items.len(), 1);
    assert_eq!(refused(control.operator.with_token(key.expose()).cells(&Paging::default()).await).status, 401);
}

#[tokio::test]
async fn serving_ends_with_an_error_when_raft_stops() {
    let World { control, dir: _dir, .. } = World::start().await;
    control.service.node.raft.shutdown().await.unwrap();
    assert!(control.served.await.unwrap().unwrap_err().to_string().starts_with("Raft stopped"));
}

#[tokio::test]
async fn a_restored_control_plane_learns_of_later_tenants_from_their_cells() {
    let World { control, cell: _cell, key, dir } = World::start().await;
    control.operator.create_tenant(&tenant("early")).await.unwrap();
    let backup: serde_json::Value = control.operator.get(oml_api::control::BACKUP_PATH, &()).await.unwrap();
    let late = control.operator.create_tenant(&tenant("late")).await.unwrap();
    let before = control.map(&MapQuery::default()).await.unwrap();
    control.stop().await;

    let (backup, fresh) = (backup.to_string(), TempDir::new().unwrap());
    for (dir, backup, words) in [
        (&dir, backup.as_str(), "empty folder"),
        (&fresh, &backup[..99], "not a backup"),
        (&fresh, r#"{"format": 1}"#, "damaged"),
        (&fresh, r#"{"format": 2}"#, "format 2"),
    ] {
        assert!(
            crate::restore(dir.path(), backup.as_bytes()).await.unwrap_err().to_string().contains(words),
            "{words}"
        );
    }
    crate::restore(fresh.path(), backup.as_bytes()).await.unwrap();
    let control = Running::start(fresh.path(), &key, false).await;
    control.service.node.subscribe().wait_for(|state| state.tenant(late.id).is_some()).await.unwrap();
    assert_eq!(control.tenant_names().await, ["early".to_owned(), format!("restored-{}", late.id)]);
    let after = control.map(&MapQuery::default()).await.unwrap();
    assert!(after.tenants == before.tenants && after.lineage != before.lineage);
}
