//! Reading and changing Logkafka's znodes.
