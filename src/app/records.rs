//! Reading and producing records.
