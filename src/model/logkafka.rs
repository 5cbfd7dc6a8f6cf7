//! Logkafka's settings.
