//! The groups under `/consumers`.
