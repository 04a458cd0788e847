use std::path::Path;

use oml_api::service::TlsFiles;

use super::*;
use crate::{map::Map, table::Route};

/// Another router, which can reach no control plane.
async fn alone(dir: &Path, client: &Client, secret: &str) -> Result<String, ClientError> {
    let (nobody, shutdown) = (Port::new().unwrap(), CancellationToken::new());
    let adjust = |config: &mut Config| {
        (config.state_dir, config.control_key) = (Some(dir.into()), Authority::new(secret).public_key())
    };
    let ((address, _), _stop) = (start_router(&nobody, &shutdown, adjust).await, shutdown.clone().drop_guard());
    write(&client.at(&format!("http://{address}")), SMALL).await
}

#[tokio::test]
async fn a_router_starts_from_its_copy_as_far_as_that_is_whole_and_signed() {
    let (dir, cell) = (tempfile::tempdir().unwrap(), MockCell::new("one"));
    let world = World::start_with(|config| config.state_dir = Some(dir.path().into())).await;
    let mut clients = Vec::new();
    for _ in 0..2 {
        clients.push(world.place(&new_tenant(), "one", &[cell.url()]));
        write(clients.last().unwrap(), SMALL).await.unwrap();
    }
    world.served.abort();
    assert_eq!(alone(dir.path(), &clients[1], SECRET).await.unwrap(), "one");

    let file = dir.path().join("map-1.jsonl");
    let stored = std::fs::read(&file).unwrap();
    std::fs::write(&file, &stored[..stored.len() - 9]).unwrap();
    assert_eq!(alone(dir.path(), &clients[0], SECRET).await.unwrap(), "one");
    assert_eq!(refused(alone(dir.path(), &clients[1], SECRET).await).status, 503);
    assert_eq!(refused(alone(dir.path(), &clients[0], "another secret").await).status, 503);
}

#[tokio::test]
async fn a_renewed_copy_is_shorter_and_is_kept_up() {
    let (world, dir, keys) = (World::start().await, tempfile::tempdir().unwrap(), [(); 4].map(|()| new_tenant()));
    let open = |secret| {
        let nodes = vec![Client::new(&world.control.port.url(), TOKEN).unwrap()];
        Map::open(nodes, Authority::new(secret).public_key(), Some(dir.path().into()), 1).unwrap()
    };
    let (map, forged) = (open(SECRET), open("another secret"));
    let place = async |key| {
        world.place(key, "one", &[world.control.port.url()]);
        assert!(map.refresh().await && !forged.refresh().await);
    };
    let story = async {
        for key in &keys[..3] {
            place(key).await;
        }
        map.renew_copy().await.unwrap();
        place(&keys[3]).await;
    };
    tokio::select! {
        () = story => {}
        never = map.serve_refreshes() => match never {},
        never = forged.serve_refreshes() => match never {},
    }
    assert_eq!(std::fs::read_to_string(dir.path().join("map-1.jsonl")).unwrap().lines().count(), 2);
    assert!(keys.iter().all(|key| matches!(open(SECRET).table().route(key.tenant().unwrap()), Route::To(_))));
}

#[tokio::test]
async fn a_draining_router_says_so_and_finishes_its_requests() {
    let (world, cell) =
        (World::start_with(|config| config.drain_delay = Duration::from_secs(1)).await, MockCell::new("one"));
    let client = world.place(&new_tenant(), "one", &[cell.url()]);
    client.get::<Value>("/readyz", &()).await.unwrap();
    world.shutdown.cancel();
    assert_eq!(refused(client.get::<Value>("/readyz", &()).await).status, 503);
    Client::send(client.request(Method::GET, "/v1/slow")).await.unwrap();
    world.served.await.unwrap().unwrap();
    assert!(matches!(write(&client, SMALL).await, Err(ClientError::Transport(_))));
}

#[tokio::test]
async fn https_is_served_while_another_client_stalls_its_handshake() {
    let (world, cell, key, dir) =
        (World::start().await, MockCell::new("one"), new_tenant(), tempfile::tempdir().unwrap());
    world.place(&key, "one", &[cell.url()]);
    let [ours, another] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let start = async |private: &rcgen::KeyPair| {
        let files = TlsFiles { certificate: dir.path().join("cert.pem"), key: dir.path().join("key.pem") };
        std::fs::write(&files.certificate, ours.cert.pem()).unwrap();
        std::fs::write(&files.key, private.serialize_pem()).unwrap();
        start_router(&world.control.port, &world.shutdown, |config| config.tls = Some(files)).await
    };
    assert!(start(&another.signing_key).await.1.await.unwrap().unwrap_err().to_string().contains("do not go together"));

    let (address, _) = start(&ours.signing_key).await;
    let _stalled = TcpStream::connect(address).await.unwrap();
    let root = reqwest::Certificate::from_der(ours.cert.der()).unwrap();
    let https = reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    let request = https.get(format!("https://{address}/v1/me")).bearer_auth(key.expose());
    assert_eq!(request.send().await.unwrap().headers()["x-cell"], "one");
    assert!(https.get(format!("http://{address}/healthz")).send().await.is_err());
}
