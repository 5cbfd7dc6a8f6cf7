//! Config values as people write them: with units, or as one of a few choices.

mod choices;
#[cfg(test)]
mod tests;
mod units;

pub use choices::{config_choices, config_type_name};
pub use units::{ConfigUnit, UnitError, plain_config_value, readable_config_value};
