//! A cell's part in moving a tenant. The control plane gives the orders, and the target fetches from the source.
//!
//! The target copies the side state once, and then follows the source's log of changes to it. It replays the journal
//! only up to where it has the side state, through the projection that live writes use.

mod purge;
mod source;
mod target;

use oml_api::{ClientError, internal::parcels::Ticket};
use oml_domain::{Epoch, Refusal, TenantId};

use crate::{Error, Result, keys::Keyring};

fn ticket(keyring: &Keyring, tenant: TenantId, epoch: Epoch) -> Result<Ticket> {
    Ok(Ticket { tenant, epoch, proof: keyring.fingerprint("move", &epoch)? })
}

/// A source that refuses will go on refusing, which ends the move. Anything else is worth another try.
fn from_source(error: ClientError) -> Error {
    match error {
        ClientError::Refused(problem) if problem.status < 500 => {
            Refusal::wrong_state(format!("The source refuses: {problem}")).into()
        }
        other => Error::Unavailable(format!("the source of a move: {other}")),
    }
}
