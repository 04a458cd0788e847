//! What a cell is to a tenant, and how the control plane's orders change that.
//!
//! Every order has an epoch, and a cell keeps the highest that it has obeyed. So an order that comes late, from a
//! leader that was deposed, finds itself refused or already done.

use serde::{Deserialize, Serialize};

use crate::{Code, Epoch, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tenure {
    Serving,
    /// It serves, and notes each change for the cell that the tenant is going to.
    Sending,
    /// It has journalled a hand-over. Only an abort makes it serve again.
    Frozen,
    /// It holds a copy that is not yet the tenant.
    Arriving,
    /// Its journal is behind what is known to have been written, and waits for an operator.
    Fenced,
    /// It holds nothing but the epoch.
    Gone,
}

/// What an order does to a tenure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Journals something about the tenant, which stays where it is.
    Amend,
    Send,
    Receive,
    Freeze,
    Activate,
    Thaw,
    Purge,
    Fence,
    Acknowledge,
}

impl Tenure {
    pub const ALL: [Self; 6] = [Self::Serving, Self::Sending, Self::Frozen, Self::Arriving, Self::Fenced, Self::Gone];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Serving => "serving",
            Self::Sending => "sending",
            Self::Frozen => "frozen",
            Self::Arriving => "arriving",
            Self::Fenced => "fenced",
            Self::Gone => "gone",
        }
    }

    /// Whether the cell holds the journal that the tenant itself wrote last, as far as the cell knows.
    pub const fn is_home(self) -> bool {
        !matches!(self, Self::Arriving | Self::Gone)
    }

    /// Whether the cell may answer the tenant's requests.
    pub fn serves(self) -> Result<(), Refusal> {
        match self {
            Self::Serving | Self::Sending => Ok(()),
            Self::Fenced => Err(Refusal::new(
                Code::Fenced,
                "This tenant's journal has lost entries. An operator must run `oml tenant acknowledge`.",
            )),
            Self::Frozen | Self::Arriving | Self::Gone => Err(Refusal::misdirected()),
        }
    }

    /// The tenure after an order of epoch `order`, or `None` if that was carried out before.
    /// A cell that never had the tenant is `Gone` at epoch 0.
    pub fn after(self, epoch: Epoch, turn: Turn, order: Epoch) -> Result<Option<Self>, Refusal> {
        use Tenure::*;
        if order < epoch {
            return Err(Refusal::wrong_state(format!("The order is of epoch {order}, and the cell is at {epoch}.")));
        }
        Ok(match (turn, self, order > epoch) {
            (Turn::Amend, Serving, _) | (Turn::Activate, Arriving, false) => Some(Serving),
            (Turn::Send, Serving, true) => Some(Sending),
            (Turn::Freeze, Sending, false) => Some(Frozen),
            (Turn::Receive, _, true) => Some(Arriving),
            (Turn::Thaw, Serving | Sending | Frozen, true) => Some(Serving),
            (Turn::Thaw, Fenced, true) => Some(Fenced),
            (Turn::Purge, _, true) | (Turn::Purge, Frozen, false) => Some(Gone),
            (Turn::Fence, Serving | Sending | Frozen | Fenced, true) => Some(Fenced),
            (Turn::Acknowledge, Serving | Sending | Frozen | Fenced, true) => Some(Serving),

            (Turn::Send, Sending | Frozen, false)
            | (Turn::Freeze, Frozen, false)
            | (Turn::Receive, Arriving | Serving, false)
            | (Turn::Activate | Turn::Acknowledge, Serving, false)
            | (Turn::Thaw, Serving | Fenced, false)
            | (Turn::Purge, Gone, false)
            | (Turn::Fence, Fenced, false) => None,

            _ => return Err(Refusal::wrong_state(format!("The tenant is {} in this cell.", self.as_str()))),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// An attempt at epoch 2 that is aborted at 3, and one at 4 that is committed. `true` is the target.
    const ORDERS: [(bool, Turn, Epoch); 10] = [
        (false, Turn::Send, 2),
        (true, Turn::Receive, 2),
        (false, Turn::Freeze, 2),
        (false, Turn::Thaw, 3),
        (true, Turn::Purge, 3),
        (false, Turn::Send, 4),
        (true, Turn::Receive, 4),
        (false, Turn::Freeze, 4),
        (true, Turn::Activate, 4),
        (false, Turn::Purge, 4),
    ];

    proptest! {
        #![proptest_config(crate::properties::seeded(256))]

        #[test]
        fn orders_that_come_again_change_nothing(late in prop::collection::vec((0..10usize, 0..10usize), 0..40)) {
            let mut cells = [(Tenure::Serving, 1), (Tenure::Gone, 0)];
            for (now, (is_target, turn, order)) in ORDERS.into_iter().enumerate() {
                let cell = &mut cells[usize::from(is_target)];
                *cell = (cell.0.after(cell.1, turn, order).unwrap().unwrap(), order);
                for (_, sent) in late.iter().filter(|(at, sent)| *at == now && *sent <= now) {
                    let (is_target, turn, order) = ORDERS[*sent];
                    let (tenure, epoch) = cells[usize::from(is_target)];
                    prop_assert!(!matches!(tenure.after(epoch, turn, order), Ok(Some(_))));
                }
                prop_assert!(cells.iter().filter(|(tenure, _)| tenure.serves().is_ok()).count() <= 1);
            }
            prop_assert_eq!(cells, [(Tenure::Gone, 4), (Tenure::Serving, 4)]);
        }
    }
}
