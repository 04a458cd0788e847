use std::time::Duration;

use axum::http::Method;
use oml_testkit::{Port, until_true};

use super::*;

/// A node's address, which stays taken while it is down.
struct Seat {
    port: Port,
    dir: TempDir,
    running: Option<Running>,
}

impl Seat {
    fn new() -> Self {
        Self { port: Port::new().unwrap(), dir: TempDir::new().unwrap(), running: None }
    }

    fn url(&self) -> String {
        self.port.url()
    }

    async fn start(&mut self, key: &ApiKey, peers: &[String]) {
        let listener = self.port.listen().unwrap();
        self.running = Some(Running::among(self.dir.path(), key, true, (listener, self.url()), peers).await);
    }

    async fn stop(&mut self) {
        self.running.take().unwrap().stop().await;
    }

    /// Raft stops first, so the node hands nothing over.
    async fn crash(&mut self) {
        let running = self.running.take().unwrap();
        running.service.node.raft.shutdown().await.unwrap();
        running.served.await.unwrap().unwrap_err();
    }

    fn node(&self) -> &Running {
        self.running.as_ref().unwrap()
    }

    async fn leads(&self) -> bool {
        self.node().operator.cells(&Paging::default()).await.unwrap();
        *self.node().service.leading.borrow()
    }

    async fn until_led(&self) {
        until_true("a leader", async || self.node().operator.cells(&Paging::default()).await.is_ok()).await;
    }

    async fn has_applied(&self, tenant: &str) {
        let mut states = self.node().service.node.subscribe();
        let has_it = states.wait_for(|state| state.tenant_named(&name(tenant)).is_ok());
        tokio::time::timeout(Duration::from_secs(60), has_it).await.unwrap().unwrap();
    }
}

/// So many voters, the leader first, and one cell.
async fn cluster(size: usize) -> (Vec<Seat>, Vec<String>, ApiKey, MockCell) {
    let (mut seats, key, cell) =
        (Vec::from_iter((0..size).map(|_| Seat::new())), ApiKey::generate(None), MockCell::new());
    let peers: Vec<_> = seats.iter().map(Seat::url).collect();
    for seat in &mut seats {
        seat.start(&key, &peers).await;
    }
    seats[0].node().operator.add_cell(&cell.called("cell-1", "eu").await).await.unwrap();
    for at in 0..size {
        if seats[at].leads().await {
            seats.swap(0, at);
        }
    }
    (seats, peers, key, cell)
}

#[tokio::test]
async fn five_voters_take_requests_anywhere_and_outlive_two() {
    let (mut seats, peers, key, _cell) = cluster(5).await;
    for (number, seat) in seats.iter().enumerate() {
        seat.node().operator.create_tenant(&tenant(&format!("t{number}"))).await.unwrap();
    }
    assert_eq!(seats[4].node().operator.control_status().await.unwrap().margin, 2);
    seats[1].crash().await;
    seats[0].crash().await;
    seats[4].until_led().await;
    seats[4].node().operator.create_tenant(&tenant("after")).await.unwrap();
    assert_eq!(
        (
            seats[3].node().tenant_names().await.len(),
            seats[3].node().map(&MapQuery::default()).await.unwrap().tenants.len()
        ),
        (6, 6)
    );
    assert!(refused(seats[4].node().operator.remove_member(&seats[3].url()).await).detail.contains("no quorum"));

    seats[2].crash().await;
    assert_eq!(seats[4].node().operator.control_status().await.unwrap().margin, -1);
    assert_eq!(refused(seats[4].node().operator.create_tenant(&tenant("never")).await).status, 503);
    seats[0].start(&key, &peers).await;
    seats[0].has_applied("after").await;
}

#[tokio::test]
async fn a_node_that_lost_its_disk_counts_for_nothing_until_it_is_replaced_from_a_snapshot() {
    let (mut seats, peers, key, _cell) = cluster(3).await;
    let operator = seats[0].node().operator.clone();
    operator.create_tenant(&tenant("acme")).await.unwrap();
    let before = operator.control_status().await.unwrap();
    seats[2].has_applied("acme").await;
    seats[0].node().service.node.compact().await.unwrap();
    seats[2].stop().await;
    seats[2].dir = TempDir::new().unwrap();
    seats[2].start(&key, &peers).await;
    let status = operator.control_status().await.unwrap();
    assert!(
        status.margin == 0
            && status
                .members
                .iter()
                .any(|member| member.fault.as_ref().is_some_and(|fault| fault.contains("lost its disk")))
    );

    let after = operator.add_member(&seats[2].url()).await.unwrap();
    assert_eq!((after.margin, after.members.len()), (1, 3));
    assert_eq!(after.members.iter().filter(|new| before.members.iter().all(|old| old.id != new.id)).count(), 1);
    seats[2].has_applied("acme").await;
    assert!(seats[2].node().service.node.metrics().snapshot.is_some());

    let left = seats[1].node().operator.remove_member(&seats[0].url()).await.unwrap();
    assert_eq!(left.members.len(), 2);
    seats[0].stop().await;
    seats[2].until_led().await;
    seats[2].node().operator.create_tenant(&tenant("later")).await.unwrap();
}

#[tokio::test]
async fn a_sole_voter_grows_and_takes_in_no_other_clusters_node() {
    let ([mut first, mut second, mut foreign], key) = ([(); 3].map(|()| Seat::new()), ApiKey::generate(None));
    first.start(&key, &[]).await;
    second.start(&key, &[first.url()]).await;
    foreign.start(&key, &[]).await;
    let operator = first.node().operator.clone();
    assert!(first.leads().await && foreign.leads().await);
    assert!(refused(operator.add_member(&second.url()).await).detail.contains("its own URL"));
    operator.add_member(&first.url()).await.unwrap();
    assert!(refused(operator.add_member(&foreign.url()).await).detail.contains("belonged to a cluster"));
    assert!(refused(operator.add_member(&Seat::new().url()).await).detail.contains("cannot be reached"));
    assert!(refused(operator.remove_member(&first.url()).await).detail.contains("no quorum"));
    assert!(operator.add_member(&second.url()).await.unwrap().members.iter().all(|member| member.voter));
    assert!(!second.leads().await);
}

#[tokio::test]
async fn a_leader_that_stops_hands_over() {
    let (mut seats, _, _, _cell) = cluster(3).await;
    seats[0].stop().await;
    assert!(seats[1..].iter().any(|seat| seat.node().service.node.metrics().state.is_leader()));
}

#[tokio::test]
async fn raft_takes_neither_the_clusters_token_nor_an_operators_key() {
    let World { control, key, dir: _dir, .. } = World::start().await;
    let vote = format!("/internal/v1/raft/{}/vote", control.service.node.raft.node_id());
    for token in ["", TOKEN, SECRET, key.expose()] {
        for (method, path) in [(Method::GET, "/internal/v1/raft"), (Method::POST, &vote)] {
            assert_eq!(
                refused(Client::send(control.operator.with_token(token).request(method, path)).await).status,
                401
            );
        }
    }
}
