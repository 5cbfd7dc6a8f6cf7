//! TLS and SASL, for our own connections and for librdkafka's.

mod backoff;
mod kerberos;
mod librdkafka;
mod oauth;
mod rights;
mod sasl;
mod scram;
mod tls;

use std::time::Duration;

pub(super) use backoff::Backoff;
pub use kerberos::prepare_kerberos;
pub(super) use tls::Stream;

use crate::settings::ClientSecurity;

/// A cluster's setting, with what is kept between its connections. Clusters share none of it.
pub(super) struct Security {
    pub setting: ClientSecurity,
    /// How long a login may take, with the getting of its token or ticket.
    login_limit: Duration,
    connectors: tls::Connectors,
    tokens: oauth::Tokens,
    tickets: kerberos::Tickets,
}

impl Security {
    pub fn new(setting: ClientSecurity, login_limit: Duration) -> Self {
        let (connectors, tokens, tickets) = Default::default();
        Self { setting, login_limit, connectors, tokens, tickets }
    }
}

/// Our side of a SASL exchange.
struct Conversation {
    opening: Vec<u8>,
    respond: Responder,
}

type Responder = Box<dyn FnMut(&[u8]) -> Result<Step, String> + Send>;

enum Step {
    Send(Vec<u8>),
    /// A last message, to which brokers before 1.0 give no answer.
    #[cfg_attr(not(feature = "kerberos"), expect(dead_code))]
    Finish(Vec<u8>),
    Done,
}
