//! How far each webhook has been sent the journal.

use std::time::Duration;

use async_trait::async_trait;
use oml_app::{
    Result,
    ports::{Delivery, Exports},
};
use oml_domain::{Seq, WebhookId};
use tokio_postgres::Row;

use crate::connection::Conn;

fn delivery(row: &Row) -> Delivery {
    Delivery { seq: row.get("seq"), failures: row.get("failures"), fault: row.get("fault") }
}

#[async_trait]
impl Exports for Conn {
    async fn in_lake(&self) -> Result<Seq> {
        self.drained().await
    }

    async fn start_delivery(&self, id: WebhookId, after: Seq) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("insert into deliveries values ($1, {}, {})", sql.bind(id.uuid()), sql.bind(after));
        self.execute(sql.text(text)).await
    }

    async fn end_delivery(&self, id: WebhookId) -> Result<()> {
        let mut sql = self.sql();
        let text = format!("delete from deliveries where tenant = $1 and id = {}", sql.bind(id.uuid()));
        self.execute(sql.text(text)).await
    }

    async fn delivery(&self, id: WebhookId) -> Result<Option<Delivery>> {
        let mut sql = self.sql();
        let text = format!("select * from deliveries where tenant = $1 and id = {}", sql.bind(id.uuid()));
        Ok(self.query(sql.text(text)).await?.first().map(delivery))
    }

    async fn lease_delivery(&self, id: WebhookId, head: Seq, term: Duration) -> Result<Option<Delivery>> {
        let mut sql = self.sql();
        let (id, head, millis) = (sql.bind(id.uuid()), sql.bind(head), sql.count(term.as_millis() as usize));
        let text = format!(
            "update deliveries set until = now() + {millis} * interval '1 ms'
             where tenant = $1 and id = {id} and seq < {head} and until <= now() returning *"
        );
        Ok(self.query(sql.text(text)).await?.first().map(delivery))
    }

    async fn settle_delivery(&self, id: WebhookId, reached: &Delivery, pause: Duration) -> Result<()> {
        let mut sql = self.sql();
        let (id, seq, millis) = (sql.bind(id.uuid()), sql.bind(reached.seq), sql.count(pause.as_millis() as usize));
        let (failures, fault) = (sql.bind(reached.failures), sql.bind(reached.fault.as_deref()));
        self.execute(sql.text(format!(
            "update deliveries set (seq, until, failures, fault) = (greatest(seq, {seq}), now() + {millis} * interval '1 ms', {failures}, {fault})
             where tenant = $1 and id = {id}"
        )))
        .await
    }
}
