//! The brokers that a request asks about.

use std::collections::BTreeSet;

use cmak_model::{Broker, BrokerId};

use crate::app::Error;
use crate::web::extract::QueryParams;

/// From the parameter `brokers` or `rack`, by id. It is empty if neither is given.
pub fn chosen_brokers(params: &QueryParams, known: &[Broker]) -> Result<Vec<BrokerId>, Error> {
    let given = |name| params.get(name).filter(|value| !value.trim().is_empty());
    let ids: BTreeSet<_> = match (given("brokers"), given("rack")) {
        (None, None) => BTreeSet::new(),
        (Some(_), Some(_)) => return Err(Error::Invalid("Give brokers or a rack, and not both.".to_owned())),
        (Some(list), None) => {
            let ids = list.split([',', ' ']).filter(|id| !id.is_empty());
            ids.map(|id| known_id(id, known)).collect::<Result<_, _>>()?
        }
        (None, Some(rack)) => {
            let in_rack = known.iter().filter(|broker| broker.rack.as_deref() == Some(rack));
            let ids: BTreeSet<_> = in_rack.map(|broker| broker.id).collect();
            if ids.is_empty() {
                return Err(Error::NotFound(format!("No broker is in the rack {rack:?}.")));
            }
            ids
        }
    };
    Ok(ids.into_iter().collect())
}

fn known_id(text: &str, known: &[Broker]) -> Result<BrokerId, Error> {
    let id = text.parse().map_err(|_| Error::Invalid("The brokers must be ids, such as 1,4.".to_owned()))?;
    if known.iter().any(|broker| broker.id == id) {
        Ok(id)
    } else {
        Err(Error::NotFound(format!("There is no broker {id}.")))
    }
}
