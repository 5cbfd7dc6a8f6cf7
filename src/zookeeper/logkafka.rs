//! Logkafka's znodes.
