//! Schema registries, and the formats that they describe.
