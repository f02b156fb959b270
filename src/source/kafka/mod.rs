//! A live cluster, through librdkafka.

pub mod connect;
