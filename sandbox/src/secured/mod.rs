//! Certificates, a Kerberos KDC, and brokers that ask for them.

mod authority;

pub use authority::*;
