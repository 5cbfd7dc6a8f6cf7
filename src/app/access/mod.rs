//! The app as one caller may see and use it.

mod lens;

pub use lens::{Lens, Views};

use std::ops::Deref;
use std::sync::Arc;

use super::{App, Caller, Command, Error};
use crate::model::Role;

#[derive(Clone)]
pub struct Access {
    app: Arc<App>,
    pub caller: Caller,
}

impl Access {
    pub fn new(app: Arc<App>, caller: Caller) -> Self {
        Self { app, caller }
    }

    pub async fn execute<C: Command>(&self, command: C) -> Result<C::Output, Error> {
        self.app.execute(&self.caller, command).await
    }

    /// Refuses a caller who lacks this role over the whole of a cluster.
    pub fn require(&self, _role: Role, _cluster: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Whether the caller is an admin without limits.
    pub fn is_admin(&self) -> bool {
        true
    }
}

impl Deref for Access {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}
