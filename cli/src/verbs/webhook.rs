//! `oml webhook`.

use anyhow::Result;
use oml_api::webhooks::{NewWebhook, Webhook};
use oml_domain::WebhookId;

use crate::{
    app::App,
    connect::Role,
    out::{self, Table},
};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Have the journal sent to a URL from here on, and print its signing secret this once
    Add {
        #[arg(value_name = "TARGET_URL")]
        target: String,
        /// Only entries of this type, such as memory.held; repeat for more [default: all]
        #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
        types: Vec<String>,
        /// Send up to 100 events in a request
        #[arg(long)]
        batch: bool,
    },
    /// List the webhooks, with how far each has come
    List,
    /// Remove a webhook
    Remove { id: WebhookId },
}

pub async fn run(app: &App, verb: Verb) -> Result<()> {
    let client = app.client(Role::Admin)?;
    match verb {
        Verb::Add { target, types, batch } => {
            app.show(&client.add_webhook(&NewWebhook { url: target, types, batch }).await?, |added| {
                out::note(format_args!("Added webhook {}. Its secret is shown only this once.", added.id));
                added.secret.iter().try_for_each(out::line)
            })
        }
        Verb::List => app.list(client.webhooks().await?, "No webhooks.", print),
        Verb::Remove { id } => {
            app.show(&client.remove_webhook(id).await?, |_| out::line(format_args!("Removed {id}.")))
        }
    }
}

fn print(webhooks: &[Webhook]) -> Result<()> {
    let mut table = Table::new(&["id", "url", "types", "delivered", "fault"]);
    for Webhook { id, url, types, delivered, fault, .. } in webhooks {
        let types = if types.is_empty() { "all".to_owned() } else { out::joined(types) };
        table.row(&[id, url, &types, delivered, &fault.as_deref().unwrap_or("-")]);
    }
    table.print()
}
