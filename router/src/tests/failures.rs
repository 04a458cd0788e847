use std::time::Instant;

use super::*;

#[tokio::test]
async fn known_tenants_are_served_while_the_control_plane_is_down() {
    let (mut world, cell) = (World::start().await, MockCell::new("one"));
    let known = world.place(&new_tenant(), "one", &[cell.url()]);
    write(&known, SMALL).await.unwrap();
    world.control.running.as_ref().unwrap().0.cancel();
    let hang_up = async {
        loop {
            world.announce.send_replace(());
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        () = world.control.stop() => {}
        () = hang_up => {}
    }

    let unknown = world.place(&new_tenant(), "one", &[cell.url()]);
    assert_eq!(write(&known, SMALL).await.unwrap(), "one");
    assert_eq!(refused(write(&unknown, SMALL).await).status, 503);
    let operator = world.client.with_token(ApiKey::generate(None).expose());
    assert_eq!(refused(operator.get::<Value>("/v1/cells", &()).await).status, 503);

    world.control.start();
    assert_eq!(write(&unknown, SMALL).await.unwrap(), "one");
}

#[tokio::test]
async fn requests_are_held_through_a_cut_over() {
    let (world, old, new, key) = (World::start().await, MockCell::new("old"), MockCell::new("new"), new_tenant());
    let client = world.place(&key, "old", &[old.url()]);
    assert_eq!(write(&client, SMALL).await.unwrap(), "old");
    old.disowning.store(true, SeqCst);
    let (small, large, _) = tokio::join!(write(&client, SMALL), write(&client, LARGE), async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        world.place(&key, "new", &[new.url()])
    });
    assert_eq!([small.unwrap(), large.unwrap()], ["new"; 2]);
}

#[tokio::test]
async fn a_tenant_that_no_cell_owns_gets_503_and_never_421() {
    let (world, cell) =
        (World::start_with(|config| config.hold = Duration::from_millis(300)).await, MockCell::new("one"));
    let client = world.place(&new_tenant(), "one", &[cell.url()]);
    cell.disowning.store(true, SeqCst);
    let (small, large) = tokio::join!(write(&client, SMALL), write(&client, LARGE));
    assert_eq!([refused(small).status, refused(large).status], [503; 2]);
}

#[tokio::test]
async fn a_cell_that_is_down_fails_fast_and_is_used_the_moment_it_returns() {
    let (world, mut cell, key) = (World::start().await, MockCell::new("one"), new_tenant());
    let client = world.place(&key, "one", &[cell.url()]);
    for size in [SMALL, LARGE] {
        write(&client, size).await.unwrap();
        cell.server.stop().await;
        cell.server.start();
        assert_eq!(write(&client, size).await.unwrap(), "one", "the pooled connection is closed");
    }
    cell.server.stop().await;
    let started = Instant::now();
    assert_eq!(refused(write(&client, SMALL).await).status, 503);
    assert!(started.elapsed() < Duration::from_secs(1));

    let elsewhere = MockCell::new("on another port");
    world.place(&key, "one", &[elsewhere.url()]);
    assert_eq!(write(&client, SMALL).await.unwrap(), "on another port");
}

#[tokio::test]
async fn replicas_take_turns_and_cover_for_each_other() {
    let (world, mut a, b) = (World::start().await, MockCell::new("a"), MockCell::new("b"));
    let client = world.place(&new_tenant(), "one", &[a.url(), b.url()]);
    let four = async || {
        let mut by = String::new();
        for size in [SMALL, SMALL, LARGE, LARGE] {
            by += &write(&client, size).await.unwrap();
        }
        by
    };
    assert_eq!(four().await, "abab");
    a.server.stop().await;
    assert_eq!(four().await, "bbbb");
}

#[tokio::test]
async fn only_a_read_is_repeated_once_it_may_have_arrived() {
    let (world, port, arrived) = (World::start().await, Port::new().unwrap(), Arc::<AtomicUsize>::default());
    let (listener, count) = (port.listen().unwrap(), arrived.clone());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            stream.read_u8().await.unwrap();
            count.fetch_add(1, SeqCst);
        }
    });
    let client = world.place(&new_tenant(), "crashing", &[port.url()]);
    let problem = refused(write(&client, SMALL).await);
    assert!(problem.status == 503 && problem.detail.contains("may have been carried out"), "{problem:?}");
    assert_eq!(arrived.swap(0, SeqCst), 1);
    assert_eq!(refused(client.get::<Value>("/v1/status", &()).await).status, 503);
    assert_eq!(arrived.load(SeqCst), 2);
}

#[tokio::test]
async fn a_large_body_that_a_freeze_overtakes_is_sent_again() {
    let (world, old, new, key) = (World::start().await, MockCell::new("overtaken"), MockCell::new("new"), new_tenant());
    let client = world.place(&key, "old", &[old.url()]);
    let overtake = async {
        while old.server.connections.load(SeqCst) == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        world.place(&key, "new", &[new.url()])
    };
    let (by, _) = tokio::join!(write(&client, 4 * LARGE), in_time("the write to arrive", overtake));
    assert_eq!(by.unwrap(), "new");
}

#[tokio::test]
async fn a_cell_that_hangs_fills_only_its_own_bulkhead() {
    let (world, hung, well) =
        (World::start_with(|config| config.requests_per_cell = 2).await, Port::new().unwrap(), MockCell::new("well"));
    let _never_accepted = hung.listen().unwrap();
    let (stuck, other) =
        (world.place(&new_tenant(), "hung", &[hung.url()]), world.place(&new_tenant(), "well", &[well.url()]));
    let mut writes: futures::stream::FuturesUnordered<_> = (0..3).map(|_| write(&stuck, SMALL)).collect();
    assert!(refused(futures::StreamExt::next(&mut writes).await.unwrap()).detail.contains("Too many requests"));
    for _ in 0..5 {
        assert_eq!(write(&other, SMALL).await.unwrap(), "well");
    }
}

#[tokio::test]
async fn a_deleted_tenants_keys_are_refused() {
    let (world, cell, key) = (World::start().await, MockCell::new("one"), new_tenant());
    let client = world.place(&key, "one", &[cell.url()]);
    write(&client, SMALL).await.unwrap();
    cell.disowning.store(true, SeqCst);
    world.map.send_modify(|map| (map.version, map.tenants[0].cell) = (2, None));
    assert_eq!(refused(write(&client, SMALL).await).status, 401);
}
