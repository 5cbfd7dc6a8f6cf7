//! GSSAPI (RFC 4752), in builds with the feature `kerberos`.

#[cfg(feature = "kerberos")]
mod exchange;
#[cfg(feature = "kerberos")]
mod stage;

#[cfg(not(feature = "kerberos"))]
pub use absent::{Tickets, Turn, prepare_kerberos};
#[cfg(feature = "kerberos")]
pub use {
    exchange::Tickets,
    stage::{Turn, prepare_kerberos},
};

#[cfg(not(feature = "kerberos"))]
mod absent {
    use std::time::Duration;

    use crate::kafka::Error;
    use crate::kafka::security::Conversation;
    use crate::settings::{Kerberos, Settings};

    #[derive(Default)]
    pub struct Tickets {}

    pub enum Turn {}

    /// There is nothing to prepare in this build.
    pub fn prepare_kerberos(_: &Settings) {}

    impl Tickets {
        pub(in crate::kafka::security) async fn begin(
            &self,
            _: &Kerberos,
            _: &str,
            _: Duration,
        ) -> Result<Conversation, Error> {
            Err(missing())
        }
    }

    impl Turn {
        pub async fn take(_: &Kerberos, _: Duration) -> Result<Self, Error> {
            Err(missing())
        }
    }

    fn missing() -> Error {
        Error::Settings("GSSAPI needs Kerberos, which this build lacks; build cmak with --features kerberos".to_owned())
    }
}
