//! Groups on brokers too old to list them.
