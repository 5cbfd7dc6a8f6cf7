//! Logkafka's commands.
