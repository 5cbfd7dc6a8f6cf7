//! Fetching records.
